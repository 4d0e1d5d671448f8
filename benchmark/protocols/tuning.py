"""Equal tuning: every system tries the same grid, and keeps the setting that scores best on validation."""

import time
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict

from benchmark.errors import first_line


class Trial(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    values: dict[str, Any]
    validation_f1: float | None = None  # macro; None if it failed
    error: str = ""
    seconds: float


class Scorable(Protocol):
    def as_trial(self) -> Trial:
        """Scores a fitted system on validation."""


Fitted = TypeVar("Fitted", bound=Scorable)


def grid_points(grid: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """An empty grid has one point, which sets nothing."""
    # Sorted, since trials and their checkpoints are numbered, and a run's key ignores the order of the flags.
    names = sorted(grid)
    return [dict(zip(names, point, strict=True)) for point in product(*(grid[name] for name in names))]


def tune(points: Sequence[dict[str, Any]], fit: Callable[[int], Fitted]) -> tuple[Fitted, list[Trial]]:
    """Calls `fit` with the number of each point, and keeps the first with the best macro-F1."""
    best: tuple[float, Fitted] | None = None
    trials = []
    for number, values in enumerate(points):
        started = time.perf_counter()
        try:
            fitted = fit(number)
        except FloatingPointError as error:  # a rate that is too high rules out this point, not the run
            trials.append(Trial(values=values, error=first_line(error), seconds=time.perf_counter() - started))
            continue
        trials.append(trial := fitted.as_trial())
        if best is None or (trial.validation_f1 or 0) > best[0]:
            best = trial.validation_f1 or 0, fitted
        del fitted  # or a losing model would stay in memory while the next one trains
    if best is None:
        raise FloatingPointError("training diverged at every point of the grid")
    return best[1], trials
