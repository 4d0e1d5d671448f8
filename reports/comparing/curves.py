"""Linking one system's rows across budgets into a learning curve."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchmark.lists import grouped
from reports.comparing.comparisons import TestSet
from reports.comparing.labels import label_rows
from reports.comparing.rows import Row


@dataclass(frozen=True)
class Curve:
    label: str
    points: dict[int | None, Row]  # by budget; None is the full data


def learning_curves(test_set: TestSet) -> list[Curve]:
    """Empty unless the test set has a budget."""
    if all(row.budget is None for row in test_set.rows):
        return []
    trained = grouped((row for row in test_set.rows if row.budget), _values_of)
    curves = [{row.budget: row for row in rows} for rows in trained.values()]
    for budget in (None, 0):
        candidates = [row for row in test_set.rows if row.budget == budget]
        for points in curves:
            if nearest := _nearest(next(iter(points.values())), candidates):
                points[budget] = nearest
        curves += [{budget: row} for row in candidates if not any(row in points.values() for points in curves)]
    curves.sort(key=lambda points: test_set.rows.index(next(iter(points.values()))))
    anchors = [next(iter(points.values())) for points in curves]
    labels = label_rows(anchors)
    in_comparison = {row: label for comparison in test_set.comparisons for row, label in comparison.labels.items()}
    return [
        Curve(in_comparison[anchor] if labels.count(label) > 1 else label, points)
        for anchor, label, points in zip(anchors, labels, curves, strict=True)
    ]


def _values_of(row: Row) -> tuple[tuple[str, str], ...]:
    return tuple(sorted((name, facet.value) for name, facet in row.facets.items()))


def _nearest(anchor: Row, candidates: Sequence[Row]) -> Row | None:
    def differing(row: Row) -> set[str]:
        values, own = dict(_values_of(row)), dict(_values_of(anchor))
        names = values.keys() | own.keys()
        if row.record.length_options is None:  # format 1 does not name them, but they are what the anchor lacks
            names &= own.keys()
        overridden = _options(row.record.length_options or ())
        return {name for name in names - overridden - {"steps", "age"} if values.get(name) != own.get(name)}

    # A zero-shot row may differ in whatever matters only to training.
    record = anchor.record
    training_only = {"training set", "probe"} | _options([*record.training_options, *record.identity.grid])
    fitting = [row for row in candidates if differing(row) <= (training_only if row.budget == 0 else set())]
    # Of full-data rows that differ only in their epochs, the one with the recipe's is meant.
    return min(fitting, key=lambda row: (len(differing(row)), len(row.record.changed)), default=None)


def _options(names: Sequence[str]) -> set[str]:
    return {f"option {name}" for name in names}
