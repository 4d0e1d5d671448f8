"""Validation scores in the course of training, which show whether a model had converged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchmark.store.predictions import FinishedRun
from benchmark.store.record import Record
from reports.comparing.comparisons import Comparison
from reports.comparing.notes import how_it_was_made, span_of
from reports.comparing.rows import Row
from reports.tables.table import Table


@dataclass(frozen=True)
class ValidationCurve:
    scores: dict[int, float]  # by step

    @property
    def best_step(self) -> int:
        return max(self.scores, key=self.scores.__getitem__)

    @property
    def best(self) -> float:
        return self.scores[self.best_step]

    @property
    def last_step(self) -> int:
        return max(self.scores)

    @property
    def late_gain(self) -> float | None:
        """What the second half of the validations added to the best score."""
        early = list(self.scores.values())[: len(self.scores) // 2]
        return self.best - max(early) if early else None


@dataclass(frozen=True)
class ValidatedModel:
    """A row's model, or one of its several, with the score that chose its weights."""

    row: Row
    label: str
    series: str  # its name in a run's history

    @property
    def metric(self) -> str:
        return self.series.split("_")[-2]

    @property
    def curves(self) -> list[ValidationCurve]:
        return [curve for run in self.row.runs if (curve := self.curve(run)).scores]

    def curve(self, run: FinishedRun) -> ValidationCurve:
        # Forgetting also scores step 0, whose weights are never kept.
        points = (point for point in run.record.history if self.series in point and point["step"])
        return ValidationCurve({int(point["step"]): point[self.series] for point in points})


def validated_models(comparison: Comparison) -> list[ValidatedModel]:
    """Under a budget there are none, as validation chooses no weights."""
    models = [
        ValidatedModel(row, f"{label}: {part}" if part else label, series)
        for row, label in comparison.labels.items()
        for series, part in _choosing_series(row.record).items()
    ]
    return [model for model in models if model.curves and comparison.budget is None]


def _choosing_series(record: Record) -> dict[str, str]:
    """Each to the name of its part. A whole system is chosen by macro-F1, and a part by its own micro-F1."""
    names = dict.fromkeys(name for point in record.history for name in point)
    parts = {name: name.removesuffix("_micro_f1") for name in names if name.endswith("_micro_f1")}
    return parts | ({"macro_f1": ""} if "macro_f1" in names else {})


def validation_table(comparison: Comparison) -> Table | None:
    models = validated_models(comparison)
    if not models:
        return None
    notes = [
        "Late gain is what the second half of the validations added to the best score. "
        "Where it is large and the best step is the last, train for longer.",
        *how_it_was_made({model.row: comparison.labels[model.row] for model in models}),
    ]
    return Table(
        f"{comparison.stem}-validation",
        f"The validation scores that chose each model's weights on {comparison.title}, in percent.",
        ["Model", "Score", "Best", "Late gain", "Best step", "Last step"],
        [_cells(model) for model in models],
        notes,
        text_columns=2,
    )


def _cells(model: ValidatedModel) -> Sequence[str]:
    def spread(measure: Callable[[ValidationCurve], float | None]) -> str:
        return str(model.row.spread(lambda run: measure(curve) if (curve := model.curve(run)).scores else None) or "–")

    return [
        model.label,
        f"{model.metric}-F1",
        spread(lambda curve: curve.best),
        spread(lambda curve: curve.late_gain),
        span_of(curve.best_step for curve in model.curves),
        span_of(curve.last_step for curve in model.curves),
    ]
