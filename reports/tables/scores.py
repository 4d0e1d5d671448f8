"""The tables of scores: thesis tables 4.5 and 4.6, and the tests behind their marks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from benchmark.documents import EntityType
from benchmark.lists import grouped
from benchmark.metrics.significance import METRICS
from reports.comparing import gaps, published
from reports.comparing.comparisons import Comparison
from reports.comparing.notes import how_it_was_made, warnings_about
from reports.comparing.rows import Row, Spread
from reports.comparing.verdict import interval, p_value, seed_caveat
from reports.tables.serving import LATENCY, MONEY, serving_columns, serving_notes
from reports.tables.table import Cell, Table

RATES = {"precision": "P", "recall": "R", "f1": "F1"}
_RESAMPLED = {"documents": "documents", "groups": "groups of documents", "blocks": "blocks of neighbouring sentences"}
_PER_TYPE = "A type is scored on the folds that have a gold mention of it."


def best_in_bold(spreads: Mapping[Row, Spread | None], rivals: Sequence[Row]) -> dict[Row, Cell]:
    """Scores that print alike are equally best."""
    means = {row: round(spread.mean, 4) for row, spread in spreads.items() if spread and row in rivals}
    best = max(means.values()) if len(means) > 1 and any(means.values()) else -1
    return {row: Cell(str(spread or "–"), means.get(row) == best) for row, spread in spreads.items()}


def comparison_table(comparison: Comparison) -> Table:
    header = ["", "System"]
    lines: dict[Row, list[Cell | str]] = {
        row: [comparison.letter(row), comparison.labels[row]] for row in comparison.rows
    }
    for metric in METRICS:
        for rate, heading in RATES.items():
            header.append(f"{metric}-{heading}")
            cells = best_in_bold({row: row.score(metric, rate) for row in comparison.rows}, comparison.ranked)
            for row, cell in cells.items():
                lines[row].append(replace(cell, marks=_wins(comparison, row, metric)) if rate == "f1" else cell)
    notes = [*_test_notes(comparison), *how_it_was_made(comparison.labels)]
    if any(map(published.published_scores, comparison.rows)):
        header += [f"published {metric}-F1" for metric in METRICS]
        notes.append(published.SOURCE)
        for row, line in lines.items():
            line += map(str, published.published_scores(row) or ("–", "–"))
    for heading, cells in serving_columns(comparison.rows, [LATENCY, MONEY]).items():
        header.append(heading)
        for row, line in lines.items():
            line.append(cells[row])
    notes += serving_notes(comparison.rows)
    notes += [f"Warning: {warning}" for warning in warnings_about(comparison.labels)]
    caption = f"Exact-match span scores on {comparison.title}, in percent."
    return Table(f"{comparison.stem}-comparison", caption, header, list(lines.values()), notes, text_columns=2)


def _wins(comparison: Comparison, row: Row, metric: str) -> str:
    if row not in comparison.ranked or not comparison.significance:
        return ""
    beaten = comparison.significance[metric].beaten_by(comparison.ranked.index(row))
    return "".join(comparison.letter(comparison.ranked[index]) for index in sorted(beaten))


def _test_notes(comparison: Comparison) -> list[str]:
    notes = []
    if len(comparison.ranked) > 1 and comparison.significance:
        notes.append(
            "The best is in bold. Letters mark the rows that a score beats significantly "
            "(paired bootstrap, Holm-corrected over each F1 column's pairs, p < 0.05)."
        )
        notes += seed_caveat(comparison)
    if apart := [comparison.labels[row] for row in comparison.apart]:
        notes.append(f"On other folds or training subsets, so neither ranked nor compared: {', '.join(apart)}.")
    if flattered := [label for row, label in comparison.labels.items() if row.has_failures]:
        notes.append(f"With failed runs, so neither ranked nor compared: {', '.join(flattered)}.")
    for system, runs in grouped(comparison.absent, lambda run: run.system).items():
        notes.append(f"{system}: {gaps.in_brief(runs)}.")
    return notes


def significance_table(comparison: Comparison) -> Table | None:
    if not comparison.significance:
        return None
    names = [comparison.labels[row] for row in comparison.ranked]
    letters = [comparison.letter(row) for row in comparison.ranked]
    rows: list[list[Cell | str]] = []
    rules = set()
    for metric, tested in comparison.significance.items():
        rules.add(len(rows))
        for letter, name, estimate in zip(letters, names, tested.estimates, strict=True):
            rows.append(
                [
                    f"{metric}-F1",
                    f"{letter}: {name}",
                    f"{100 * estimate.value:.2f}",
                    interval(estimate),
                    "",
                    "",
                ]
            )
        for found in tested.differences:
            pair, gap = f"{letters[found.first]} minus {letters[found.second]}", found.estimate
            holm = Cell(p_value(found.holm_p_value), found.is_significant)
            rows.append([f"{metric}-F1", pair, f"{100 * gap.value:.2f}", interval(gap), p_value(found.p_value), holm])
    units = " and ".join(sorted({_RESAMPLED[facts.resampled] for facts in comparison.grouping.values()}))
    notes = [
        f"Within each fold, {units} are resampled, and the spread between seeds is added.",
        "Intervals are not corrected for multiple tests.",
    ]
    return Table(
        f"{comparison.stem}-significance",
        f"Confidence intervals and paired tests on {comparison.title}.",
        ["Metric", "System or pair", "Value", "95% interval", "p", "Holm p"],
        rows,
        [
            *notes,
            *seed_caveat(comparison),
            *how_it_was_made({row: comparison.labels[row] for row in comparison.ranked}),
        ],
        text_columns=2,
        rules=rules,
    )


def per_type_table(comparison: Comparison) -> Table:
    """Every system's F1, side by side."""
    cells = [
        list(best_in_bold({row: row.type_score(kind.name) for row in comparison.rows}, comparison.ranked).values())
        for kind in comparison.types
    ]
    caption = f"F1 for each type on {comparison.title}, in percent."
    header, notes = list(comparison.labels.values()), [_PER_TYPE, *how_it_was_made(comparison.labels)]
    return by_family(f"{comparison.stem}-per-type", caption, comparison.types, header, cells, notes)


def per_type_details(comparison: Comparison) -> list[Table]:
    """Precision, recall and F1, in a table for each system."""
    return [
        by_family(
            f"{comparison.stem}-per-type-{comparison.file_names[row]}",
            f"Scores of {label} for each type on {comparison.title}, in percent.",
            comparison.types,
            ["Precision", "Recall", "F1"],
            [[str(row.type_score(kind.name, rate) or "–") for rate in RATES] for kind in comparison.types],
            [_PER_TYPE, *how_it_was_made({row: label})],
        )
        for row, label in comparison.labels.items()
    ]


def by_family(
    name: str,
    caption: str,
    types: Sequence[EntityType],
    header: Sequence[str],
    cells: Sequence[Sequence[Cell | str]],
    notes: Sequence[str],
) -> Table:
    """A row for each type, which must come in order of family."""
    if not any(kind.family for kind in types):
        rows = [[kind.name, *line] for kind, line in zip(types, cells, strict=True)]
        return Table(name, caption, ["Type", *header], rows, notes)
    firsts = {index for index, kind in enumerate(types) if index == 0 or types[index - 1].family != kind.family}
    rows = [
        [kind.family if index in firsts else "", kind.short_name, *cells[index]] for index, kind in enumerate(types)
    ]
    return Table(name, caption, ["Family", "Type", *header], rows, notes, text_columns=2, rules=firsts)
