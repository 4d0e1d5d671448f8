"""The tables of the Split-NER paper (its 2, 4 and 6), for any system."""

from collections.abc import Sequence

from benchmark.lists import grouped
from benchmark.protocols.amounts import Amount
from reports.comparing.comparisons import Comparison
from reports.comparing.notes import how_it_was_made
from reports.comparing.rows import Row
from reports.tables.scores import RATES, best_in_bold
from reports.tables.table import Cell, Table


def corpora_tables(comparisons: Sequence[Comparison]) -> list[Table]:
    """Systems by corpus, for each budget or size that several test sets share."""
    by_amount = grouped(comparisons, lambda comparison: comparison.amount)
    return [_corpora_table(amount, group) for amount, group in by_amount.items() if len(group) > 1]


def _corpora_table(amount: Amount, comparisons: Sequence[Comparison]) -> Table:
    # A system's backbone may change with the corpus, as in the paper. The notes then name each.
    ambiguous = {s for c in comparisons for s, rows in grouped(c.rows, lambda row: row.system).items() if len(rows) > 1}
    labels = grouped(
        ((row.system, label) for c in comparisons for row, label in c.labels.items()), lambda pair: pair[0]
    )
    shortened = {system for system, pairs in labels.items() if len(set(pairs)) > 1} - ambiguous
    columns, notes = [], []
    for comparison in comparisons:
        cells = best_in_bold({row: row.score("micro") for row in comparison.rows}, comparison.ranked)
        columns.append(
            {row.system if row.system in shortened else comparison.labels[row]: c for row, c in cells.items()}
        )
        named = [label for row, label in comparison.labels.items() if row.system in shortened]
        facts = how_it_was_made(comparison.labels)
        if named:
            facts.insert(0, f"{', '.join(named)}.")
        notes.append(f"{comparison.corpus_title}: {' '.join(facts)}")
    names = sorted({name for column in columns for name in column}, key=str.lower)
    return Table(
        "systems-by-corpus" + ("" if amount.is_whole else f"-{amount.name}"),
        "Micro-F1 on each corpus" + ("" if amount.is_whole else f", {amount.in_words}") + ", in percent.",
        ["System", *(comparison.corpus_title for comparison in comparisons)],
        [[name, *(column.get(name, "–") for column in columns)] for name in names],
        notes,
    )


def detection_table(comparison: Comparison) -> Table:
    def column(rate: str) -> dict[Row, Cell]:
        spreads = {row: row.spread(lambda run: getattr(run.summary.untyped_score, rate)) for row in comparison.rows}
        return best_in_bold(spreads, comparison.ranked)

    columns = list(map(column, RATES))
    return Table(
        f"{comparison.stem}-detection",
        f"Span detection with types ignored on {comparison.title}, in percent.",
        ["System", "Precision", "Recall", "F1"],
        [[label, *(cells[row] for cells in columns)] for row, label in comparison.labels.items()],
        how_it_was_made(comparison.labels),
    )


def typing_table(comparison: Comparison) -> Table | None:
    spreads = {
        row: spread for row in comparison.rows if (spread := row.spread(lambda run: run.summary.typing_accuracy))
    }
    if not spreads:
        return None
    return Table(
        f"{comparison.stem}-typing",
        f"Accuracy of the type given to each gold span on {comparison.title}, in percent.",
        ["System", "Accuracy"],
        [[comparison.labels[row], cell] for row, cell in best_in_bold(spreads, comparison.ranked).items()],
        how_it_was_made({row: comparison.labels[row] for row in spreads}),
    )
