"""Assembling a report from a results folder."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from benchmark.errors import InputError, unknown
from benchmark.files import write_whole
from benchmark.lists import as_list
from benchmark.runs.store import Store, StoredRun
from reports import cost_tables, error_tables, escaping, figures, pipeline_tables, protocol_tables, score_tables
from reports.boards import Board, make_boards
from reports.corpus_tables import corpus_tables
from reports.curves import learning_curves
from reports.drawing import Picture
from reports.html.page import Section, render_page
from reports.scores_csv import scores_csv
from reports.table import Table
from reports.validation import validation_table
from reports.verdict import verdict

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
    boards = make_boards(runs)
    contests = [contest for board in boards for contest in board.contests]
    verdicts = [verdict(contest) for contest in contests]
    opening = [*verdicts, *dict.fromkeys(board.corpus.note for board in boards if board.corpus.note)]
    sections = [_section(board) for board in boards]
    if across := pipeline_tables.corpora_tables(contests):
        sections.insert(0, Section("All corpora", across))

    files: dict[str, str | bytes] = {
        "scores.csv": scores_csv(boards, runs),
        "report.md": _markdown(opening, sections),
        "report.html": render_page(opening, sections, boards),
    }
    for item in (item for section in sections for item in [*section.shown, *section.details]):
        files |= _files_of(item)
    _replace_files(target, files)
    names = {folder.name for folder in summarise}
    wanted = {run for run in runs if not names or run.folder.name in names}
    summary = "\n".join(
        f"{score_tables.comparison_table(contest).plain()}\n{text}\n"
        for contest, text in zip(contests, verdicts, strict=True)
        if any(wanted.intersection(row.runs) for row in contest.rows)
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


def _section(board: Board) -> Section:
    shown: list[Table | Picture | None] = []
    details = []
    if curves := learning_curves(board):
        shown += [protocol_tables.budget_table(board, curves), figures.learning_curve_chart(board, curves)]
    for contest in board.contests:
        shown += [
            score_tables.comparison_table(contest),
            figures.per_type_chart(contest),
            figures.cost_chart(contest),
            figures.validation_chart(contest),
            validation_table(contest),
            figures.forgetting_chart(contest),
            protocol_tables.forgetting_table(contest),
            score_tables.significance_table(contest),
            protocol_tables.tuning_table(contest),
            score_tables.per_type_table(contest),
            error_tables.errors_table(contest),
            error_tables.recall_table(contest),
            pipeline_tables.detection_table(contest),
            pipeline_tables.typing_table(contest),
            cost_tables.time_table(contest),
            cost_tables.cost_table(contest),
        ]
        details += [*score_tables.per_type_details(contest), *error_tables.confusion_tables(contest)]
    return Section(board.title, [item for item in [*shown, *corpus_tables(board)] if item], details)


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
