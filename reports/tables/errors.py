"""The tables of error analysis."""

from collections import Counter
from collections.abc import Callable
from statistics import fmean

from benchmark.metrics.mistakes import KINDS, LENGTHS, NOTHING, Analysis, Recall
from reports.comparing.comparisons import Comparison
from reports.comparing.notes import how_it_was_made
from reports.comparing.rows import Row
from reports.tables.scores import best_in_bold
from reports.tables.table import Cell, Table

_COUNTS = "Counts are summed over folds and averaged over seeds."


def _count(row: Row, of: Callable[[Analysis], float]) -> float:
    return sum(fmean(of(run.analysis) for run in runs) for runs in row.by_fold.values())


def _shown(count: float) -> str:
    return f"{count:,.1f}".removesuffix(".0")


def _column(comparison: Comparison, of: Callable[[Analysis], float | None]) -> dict[Row, Cell]:
    return best_in_bold({row: row.spread(lambda run: of(run.analysis)) for row in comparison.rows}, comparison.ranked)


def errors_table(comparison: Comparison) -> Table:
    def counts(row: Row, kind: str) -> str:
        return _shown(_count(row, lambda analysis: analysis.kinds[kind]))

    gentler = [_column(comparison, lambda a: a.partial_overlap.f1), _column(comparison, lambda a: a.unique_string.f1)]
    rows: list[list[Cell | str]] = [
        [label, *(counts(row, kind) for kind in KINDS), *(cells[row] for cells in gentler)]
        for row, label in comparison.labels.items()
    ]
    notes = [
        _COUNTS,
        "Partial-overlap F1 also accepts a wrong boundary. Unique-string F1 compares each document's set of normalised "
        "strings, as zero-shot language-model papers do. Neither is comparable with exact-match F1.",
    ]
    header = ["System", *(kind.capitalize() for kind in KINDS), "Partial-overlap F1", "Unique-string F1"]
    caption = f"Kinds of error on {comparison.title}."
    return Table(f"{comparison.stem}-errors", caption, header, rows, [*notes, *how_it_was_made(comparison.labels)])


def recall_table(comparison: Comparison) -> Table:
    def recall(analysis: Analysis, group: str) -> Recall | None:
        return (analysis.recall_by_novelty | analysis.recall_by_length).get(group)

    def cells(group: str) -> dict[Row, Cell]:
        return _column(comparison, lambda a: found.found / found.of if (found := recall(a, group)) else None)

    present = [
        g
        for g in ("seen", "unseen", *LENGTHS)
        if any(recall(r.analysis, g) for row in comparison.rows for r in row.runs)
    ]
    columns = list(map(cells, present))
    header = [_heading(group) for group in present]
    sizes: Counter[str] = Counter()
    for runs in (comparison.ranked or comparison.rows)[0].by_fold.values():
        sizes.update({length: found.of for length, found in runs[0].analysis.recall_by_length.items()})
    notes = []
    if "unseen" in present:
        notes.append("A mention is seen if its exact text is a mention in the run's training documents.")
    notes.append(f"Mentions by length: {', '.join(f'{sizes[n]:,} of {n}' for n in LENGTHS if sizes[n]) or 'none'}.")
    return Table(
        f"{comparison.stem}-recall",
        f"Recall by novelty and length on {comparison.title}, in percent.",
        ["System", *header],
        [[label, *(column[row] for column in columns)] for row, label in comparison.labels.items()],
        [*notes, *how_it_was_made(comparison.labels)],
    )


def _heading(group: str) -> str:
    if group not in LENGTHS:
        return group.capitalize()
    return "1 word" if group == "1" else f"{group} words"


def confusion_tables(comparison: Comparison) -> list[Table]:
    def cell(row: Row, gold: str, given: str) -> Cell:
        count = _count(row, lambda analysis: analysis.confusion.get(gold, {}).get(given, 0))
        return Cell(_shown(count) if count else "", bold=bool(count) and gold == given)

    names = [*(kind.name for kind in comparison.types), NOTHING]
    notes = ["Rows are gold types and columns predicted ones. The diagonal includes wrong boundaries.", _COUNTS]
    return [
        Table(
            f"{comparison.stem}-confusion-{comparison.file_names[row]}",
            f"Confusion of types by {label} on {comparison.title}.",
            ["Gold", *(str(number) for number in range(1, len(names))), "Missed"],
            [
                [f"{number} {gold}" if gold else "Spurious", *(cell(row, gold, given) for given in names)]
                for number, gold in enumerate(names, 1)
            ],
            [*notes, *how_it_was_made({row: label})],
        )
        for row, label in comparison.labels.items()
    ]
