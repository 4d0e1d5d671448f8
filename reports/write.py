"""Assembling a report from a results folder."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from benchmark.errors import InputError, unknown
from benchmark.files import write_whole
from benchmark.lists import as_list
from benchmark.store.folder import Store, StoredRun
from reports import escaping
from reports.comparing.comparisons import TestSet, group_by_test_set
from reports.comparing.curves import learning_curves
from reports.comparing.verdict import verdict
from reports.figures import charts as figures
from reports.figures.drawing import Picture
from reports.html.page import Section, render_page
from reports.tables import costs as cost_tables
from reports.tables import errors as error_tables
from reports.tables import pipeline as pipeline_tables
from reports.tables import protocols as protocol_tables
from reports.tables import scores as score_tables
from reports.tables.corpus import corpus_tables
from reports.tables.scores_csv import scores_csv
from reports.tables.table import Table
from reports.tables.validation import validation_table

_MANIFEST = ".report-files"


@dataclass(frozen=True)
class Report:
    path: Path  # of report.md; report.html lies beside it
    summary: str  # the comparison tables and verdicts, as plain text


def write_report(
    folder: str | Path,
    *,
    systems: str | Sequence[str] = (),
    dataset: str | Sequence[str] = (),
    out: str | Path | None = None,
    summarise: Collection[Path] = (),
) -> Report:
    """Rebuilds every table and figure from the runs in `folder`, or from those of some systems or corpora.

    Given run folders in `summarise`, the summary keeps to the tables that hold one of them.
    """
    source, target = Store(Path(folder)), Store(Path(out or folder))
    source.recover()
    if not source.holds_runs():
        raise InputError(f"{folder}: holds no finished runs" if Path(folder).is_dir() else f"{folder}: no such folder")
    try:
        with target.locked():  # so that the last report to be written is also the last to have read the runs
            return _write(source.load_all(), as_list(systems), as_list(dataset), target.root, summarise)
    except OSError as error:
        raise InputError(f"{target.root}: cannot write the report there: {error.strerror}") from error


def _write(
    runs: list[StoredRun], systems: Sequence[str], datasets: Sequence[str], target: Path, summarise: Collection[Path]
) -> Report:
    runs = _selected(runs, "system", systems, lambda run: (run.record.identity.system, run.record.name))
    runs = _selected(runs, "corpus", datasets, lambda run: (run.record.corpus.name,))
    test_sets = group_by_test_set(runs)
    comparisons = [comparison for test_set in test_sets for comparison in test_set.comparisons]
    verdicts = [verdict(comparison) for comparison in comparisons]
    opening = [*verdicts, *dict.fromkeys(test_set.corpus.note for test_set in test_sets if test_set.corpus.note)]
    sections = [_section(test_set) for test_set in test_sets]
    if across := pipeline_tables.corpora_tables(comparisons):
        sections.insert(0, Section("All corpora", across))

    files: dict[str, str | bytes] = {
        "scores.csv": scores_csv(test_sets, runs),
        "report.md": _markdown(opening, sections),
        "report.html": render_page(opening, sections, test_sets),
    }
    for item in (item for section in sections for item in [*section.shown, *section.details]):
        files |= _files_of(item)
    _replace_files(target, files)
    names = {folder.name for folder in summarise}
    wanted = {run for run in runs if not names or run.folder.name in names}
    summary = "\n".join(
        f"{score_tables.comparison_table(comparison).plain()}\n{text}\n"
        for comparison, text in zip(comparisons, verdicts, strict=True)
        if any(wanted.intersection(row.runs) for row in comparison.rows)
    )
    return Report(target / "report.md", summary)


def _selected(
    runs: list[StoredRun], kind: str, wanted: Sequence[str], names: Callable[[StoredRun], Sequence[str]]
) -> list[StoredRun]:
    known = {name.lower(): name for run in runs for name in names(run)}
    for name in wanted:
        if name.lower() not in known:
            raise unknown(f"{kind} among the stored runs", name, known.values())
    lowered = {name.lower() for name in wanted}
    return [run for run in runs if not wanted or lowered & {name.lower() for name in names(run)}]


def _section(test_set: TestSet) -> Section:
    shown: list[Table | Picture | None] = []
    details = []
    if curves := learning_curves(test_set):
        shown += [protocol_tables.budget_table(test_set, curves), figures.learning_curve_chart(test_set, curves)]
    for comparison in test_set.comparisons:
        shown += [
            score_tables.comparison_table(comparison),
            figures.per_type_chart(comparison),
            figures.cost_chart(comparison),
            figures.validation_chart(comparison),
            validation_table(comparison),
            figures.forgetting_chart(comparison),
            protocol_tables.forgetting_table(comparison),
            score_tables.significance_table(comparison),
            protocol_tables.tuning_table(comparison),
            score_tables.per_type_table(comparison),
            error_tables.errors_table(comparison),
            error_tables.recall_table(comparison),
            pipeline_tables.detection_table(comparison),
            pipeline_tables.typing_table(comparison),
            cost_tables.time_table(comparison),
            cost_tables.cost_table(comparison),
        ]
        details += [*score_tables.per_type_details(comparison), *error_tables.confusion_tables(comparison)]
    return Section(test_set.title, [item for item in [*shown, *corpus_tables(test_set)] if item], details)


def _files_of(item: Table | Picture) -> dict[str, str | bytes]:
    if isinstance(item, Table):
        return {f"tables/{item.name}.md": item.markdown(), f"tables/{item.name}.tex": item.latex()}
    return {f"figures/{item.name}.{extension}": content for extension, content in item.files.items()}


def _markdown(opening: Sequence[str], sections: Sequence[Section]) -> str:
    def shown(item: Table | Picture) -> str:
        if isinstance(item, Table):
            return item.markdown().strip()
        return f"![{escaping.markdown(item.caption)}](figures/{quote(item.name)}.png)"

    parts = ["# nerbench report", *map(escaping.markdown, opening)]
    for section in sections:
        links = (f"- [{escaping.markdown(table.caption)}](tables/{quote(table.name)}.md)" for table in section.details)
        parts += [f"## {escaping.markdown(section.title)}", *map(shown, section.shown), "\n".join(links)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _replace_files(folder: Path, files: dict[str, str | bytes]) -> None:
    """Removes the tables and figures that the last report wrote and this one does not, and no others."""
    manifest = folder / _MANIFEST
    outdated = set(manifest.read_text("utf-8").splitlines()) - set(files) if manifest.exists() else set()
    for name, content in files.items():
        write_whole(folder / name, content)
    for path in [*folder.glob("tables/*"), *folder.glob("figures/*")]:
        if path.relative_to(folder).as_posix() in outdated:
            path.unlink()
    write_whole(manifest, "\n".join(files) + "\n")
