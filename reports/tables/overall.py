"""A paper's main table: systems down, corpora across, and their average."""

from dataclasses import replace

from reports.comparing.comparisons import Comparison, letter_of
from reports.comparing.notes import span_of
from reports.comparing.overall import Overall
from reports.tables.scores import best_in_bold
from reports.tables.table import Cell, Table


def overall_table(overall: Overall) -> Table:
    """The averaged systems come first, from the best. Without any, it has only the corpora's columns."""
    names = list(dict.fromkeys([*overall.averages, *overall.systems]))
    letters = {name: letter_of(number) for number, name in enumerate(names)}
    columns = [_column(overall, comparison, letters) for comparison in overall.comparisons]
    header = ["", "System", *(comparison.corpus_title for comparison in overall.comparisons)]
    if overall.averages:
        header += ["Average", "Mean rank"]
        columns += [_averages(overall), {name: Cell(f"{overall.mean_rank(name):.2f}") for name in overall.averages}]
    rows: list[list[Cell | str]] = [
        [letters[name], name, *(column.get(name, "–") for column in columns)] for name in names
    ]
    caption = ", ".join(filter(None, ["Micro-F1 on each corpus", overall.amount.in_words, "in percent."]))
    return Table(overall.stem, caption, header, rows, _notes(overall), text_columns=2)


def _column(overall: Overall, comparison: Comparison, letters: dict[str, str]) -> dict[str, Cell]:
    names = {rows[comparison]: name for name, rows in overall.systems.items() if comparison in rows}
    cells = best_in_bold({row: row.score("micro") for row in names}, comparison.ranked)
    if tested := comparison.significance.get("micro"):
        for at, row in enumerate(comparison.ranked):
            beaten = sorted(letters[names[comparison.ranked[other]]] for other in tested.beaten_by(at))
            cells[row] = replace(cells[row], marks="".join(beaten))
    return {names[row]: cell for row, cell in cells.items()}


def _averages(overall: Overall) -> dict[str, Cell]:
    texts, tested = [f"{100 * value:.2f}" for value in overall.averages.values()], overall.significance
    marks = ["".join(map(letter_of, sorted(tested.beaten_by(at)))) if tested else "" for at in range(len(texts))]
    cells = (Cell(text, len(texts) > 1 and text == texts[0], own) for text, own in zip(texts, marks, strict=True))
    return dict(zip(overall.averages, cells, strict=True))


def _notes(overall: Overall) -> list[str]:
    """Short, as each corpus's own table says how its runs were made."""
    rows = [row for comparison in overall.comparisons for row in comparison.rows]
    runs = span_of(len(row.runs) for row in rows)
    spread = "; ± is the standard deviation" if any(row.varies for row in rows) else ""
    return [
        "Each cell is one run." if runs == "1" else f"Each cell is the mean of {runs} runs{spread}.",
        "The best is in bold. Letters mark the rows that a score beats (paired bootstrap, Holm-corrected, p < 0.05).",
        *overall.differences,
    ]
