"""Assembling a report from a results folder."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from benchmark.errors import InputError, unknown
from benchmark.lists import as_list
from benchmark.store.cache import Cache
from benchmark.store.contents import Contents, MissingRun
from benchmark.store.folder import Store
from benchmark.store.record import Record
from reports import escaping
from reports.comparing import gaps
from reports.comparing.comparisons import Comparison, group_by_test_set, name_test_sets
from reports.comparing.file_names import FileNames
from reports.comparing.overall import find_overalls
from reports.files import read_names, replace_files
from reports.html.page import render_page
from reports.parts import PartMaker, Section
from reports.tables.scores_csv import scores_csv


@dataclass(frozen=True)
class Report:
    path: Path  # of report.md; report.html lies beside it
    summary: str  # the comparison tables and verdicts, as plain text
    comparisons: list[dict[str, Any]] = field(default_factory=list, compare=False)  # as in `report --json`
    notices: list[str] = field(default_factory=list, compare=False)  # on runs that are in no comparison
    overall: list[dict[str, Any]] = field(default_factory=list, compare=False)  # the averages over several corpora


def write_report(
    folder: str | Path,
    *,
    systems: str | Sequence[str] = (),
    dataset: str | Sequence[str] = (),
    out: str | Path | None = None,
    summarise: Collection[Path] = (),
) -> Report:
    """Brings every table and figure up to date with the runs in `folder`, or with those of some systems or corpora.

    Given run folders in `summarise`, the summary keeps to the tables that hold one of them.
    """
    source, target = Store(Path(folder)), Store(Path(out or folder))
    source.recover()
    if not source.holds_runs():
        raise InputError(f"{folder}: holds no finished runs" if Path(folder).is_dir() else f"{folder}: no such folder")
    try:
        with target.locked():  # so that the last report to be written is also the last to have read the runs
            cache, names = target.cache(writes=True), read_names(target.root)
            contents = source.read(verify=True, cache=cache)
            if not contents.runs:
                raise InputError(" ".join(gaps.in_full([run for run in contents.missing if run.status == "damaged"])))
            # Before any are filtered out, or one test set could take the name of another.
            name_test_sets([run for run in contents.runs if run.status == "finished"], names)
            chosen = _selected(contents, "system", as_list(systems), lambda r: (r.identity.system, r.name))
            chosen = _selected(chosen, "corpus", as_list(dataset), lambda record: (record.corpus.name,))
            return _write(chosen, target.root, cache, names, summarise, {run.digest for run in contents.runs})
    except OSError as error:
        raise InputError(f"{target.root}: cannot write the report there: {error.strerror}") from error


def remove_report(folder: Path) -> None:
    """For a folder whose last run was removed."""
    store = Store(folder)
    with store.locked():
        replace_files(folder, {}, FileNames())
        store.cache().keep_only(())


def _write(
    contents: Contents, target: Path, cache: Cache, names: FileNames, summarise: Collection[Path], cached: set[str]
) -> Report:
    current = [run for run in contents.runs if run.status == "finished"]
    missing = [run for run in contents.missing if run.status != "superseded"]
    test_sets = group_by_test_set(current, missing, names)
    comparisons = [comparison for test_set in test_sets for comparison in test_set.comparisons]
    maker = PartMaker(cache)
    notices = _notices(contents, missing, comparisons)
    credits = dict.fromkeys(test_set.corpus.note for test_set in test_sets if test_set.corpus.note)
    described = list(map(maker.described, comparisons))
    overalls = find_overalls(comparisons)
    averaged = {overall: found for overall in overalls if (found := maker.summed_up(overall))["systems"]}
    opening = [*(own["verdict"] for own in (*averaged.values(), *described)), *notices, *credits]
    sections = maker.make_sections(test_sets, overalls)

    files = {
        "scores.csv": scores_csv(test_sets, contents.runs).encode(),
        "report.md": _markdown(opening, sections).encode(),
        "report.html": render_page(opening, sections, test_sets).encode(),
    }
    for part in (part for section in sections for part in [*section.shown, *section.details]):
        files |= part.files()
    replace_files(target, files, names)

    folders = {folder.name for folder in summarise}
    wanted = {run for run in current if not folders or run.folder.name in folders}
    shown = [c for c in comparisons if any(wanted.intersection(row.runs) for row in c.rows)]
    summary = []
    for overall, found in averaged.items():
        if set(overall.comparisons) <= set(shown):
            summary.append(f"{found['table']}\n{found['verdict']}\n")
            if summarise:  # one experiment gets one answer
                shown = [comparison for comparison in shown if comparison not in overall.comparisons]
    summary += [f"{maker.plain_table(comparison)}\n{maker.verdict(comparison)}\n" for comparison in shown]
    cache.keep_only(cached | maker.used)
    text = "\n".join([*summary, *(f"{notice}\n" for notice in notices)])
    return Report(
        target / "report.md", text, described, notices, [row for own in averaged.values() for row in own["systems"]]
    )


def _notices(contents: Contents, missing: Sequence[MissingRun], comparisons: Sequence[Comparison]) -> list[str]:
    """What is left out of the report, and named in no verdict."""
    named = {run for c in comparisons for runs in [c.absent, *(row.missing for row in c.rows)] for run in runs}
    notices = gaps.superseded_notices([run for run in contents.runs if run.status == "superseded"])
    if others := [run for run in missing if run not in named]:
        notices.append(" ".join(gaps.in_full(others, with_corpus=True)))
    return notices


def _selected(
    contents: Contents, kind: str, wanted: Sequence[str], names: Callable[[Record], Sequence[str]]
) -> Contents:
    if not wanted:
        return contents
    known = {name.lower(): name for run in contents.runs for name in names(run.record)}
    for name in wanted:
        if name.lower() not in known:
            raise unknown(f"{kind} among the stored runs", name, known.values())

    def is_wanted(record: Record | None) -> bool:
        return not record or bool({name.lower() for name in wanted} & {name.lower() for name in names(record)})

    return Contents(
        [run for run in contents.runs if is_wanted(run.record)],
        [run for run in contents.missing if is_wanted(run.record)],
    )


def _markdown(opening: Sequence[str], sections: Sequence[Section]) -> str:
    parts = ["# nerbench report", *map(escaping.markdown, opening)]
    for section in sections:
        links = (f"- [{escaping.markdown(table.caption)}](tables/{quote(table.name)}.md)" for table in section.details)
        shown = (part.markdown.strip() for part in section.shown)
        parts += [f"## {escaping.markdown(section.title)}", *shown, "\n".join(links)]
    return "\n\n".join(filter(None, parts)) + "\n"
