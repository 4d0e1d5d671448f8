"""Confidence intervals and paired tests, from a bootstrap over test documents and seeds.

Percentiles of a bootstrap over three seeds are far too narrow. So the bootstrap gives only the standard error,
which is then held against Student's t with Satterthwaite's degrees of freedom.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmark.metrics.spans import Outcomes, macro_rates, micro_rates

LEVEL = 0.05
METRICS = ("micro", "macro")

_WEIGHTS_AT_ONCE = 2_000_000

# One system's outcomes by fold, then by seed.
Counts = Mapping[int, Mapping[int, Outcomes]]


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Difference:
    """The F1 of system `first` minus that of `second`. The interval is not corrected for multiple tests."""

    first: int
    second: int
    estimate: Estimate
    p_value: float
    holm_p_value: float

    @property
    def is_significant(self) -> bool:
        return self.holm_p_value < LEVEL


@dataclass(frozen=True)
class Significance:
    estimates: list[Estimate]
    differences: list[Difference]

    def between(self, one: int, other: int) -> Difference:
        return next(found for found in self.differences if {found.first, found.second} == {one, other})

    def beaten_by(self, winner: int) -> list[int]:
        return [found.second for found in self.differences if found.first == winner and found.is_significant]


def compare(systems: Sequence[Counts], seeds_are_shared: bool, resamples: int = 2000) -> dict[str, Significance]:
    """Micro and macro F1 of systems tested on the same folds, each of at least two documents.

    With `seeds_are_shared`, as under a budget where the seed picks the training subset, seeds are drawn in pairs.
    """
    random = np.random.default_rng(0)
    folds = [_resample_fold([system[fold] for system in systems], random, resamples) for fold in sorted(systems[0])]
    return {
        metric: _significance([_Fold(fold, index, seeds_are_shared, random) for fold in folds])
        for index, metric in enumerate(METRICS)
    }


@dataclass(frozen=True)
class _Resampled:
    documents: int
    seeds: list[tuple[int, ...]]  # for each system
    f1: list[NDArray[np.float64]]  # for each system, metrics × (1 + resamples) × seeds; row 0 is the real test set


def _resample_fold(
    systems: Sequence[Mapping[int, Outcomes]], random: np.random.Generator, resamples: int
) -> _Resampled:
    seeds = [tuple(sorted(system)) for system in systems]
    runs = [system[seed] for system in systems for seed in sorted(system)]
    documents, counts = runs[0].documents, [_sparse_counts(run) for run in runs]
    parts = [_f1(counts, np.ones((documents, 1), dtype=np.float32))]
    at_once = max(_WEIGHTS_AT_ONCE // documents, 1)
    for done in range(0, resamples, at_once):
        draws = random.integers(documents, size=(min(at_once, resamples - done), documents))
        weights = np.stack([np.bincount(draw, minlength=documents) for draw in draws])
        parts.append(_f1(counts, np.ascontiguousarray(weights.T, dtype=np.float32)))
    f1 = np.concatenate(parts, axis=1)
    return _Resampled(documents, seeds, np.split(f1, np.cumsum([len(of) for of in seeds])[:-1], axis=2))


def _sparse_counts(run: Outcomes) -> Any:
    """(types × 3) × documents. Single precision is exact for counts below 16 million."""
    from scipy.sparse import csc_array

    ones = np.ones(len(run.rows), dtype=np.float32)
    return csc_array((ones, (run.columns, run.rows)), shape=(3 * len(run.types), run.documents))


def _f1(counts: Sequence[Any], weights: NDArray[np.float32]) -> NDArray[np.float64]:
    """Metrics × samples × runs. `weights` is documents × samples, and says how often a sample holds a document."""
    f1 = np.empty((len(METRICS), weights.shape[1], len(counts)))
    for number, run in enumerate(counts):
        totals = (run @ weights).T.reshape(weights.shape[1], run.shape[0] // 3, 3).astype(np.float64)
        f1[:, :, number] = micro_rates(totals)[:, 2], macro_rates(totals)[:, 2]
    return f1


class _Fold:
    """One metric on one fold, with a draw of seeds for each resample."""

    def __init__(self, resampled: _Resampled, metric: int, shared: bool, random: np.random.Generator) -> None:
        self.documents = resampled.documents
        self.f1 = [scores[metric] for scores in resampled.f1]
        # Systems in one group have their seeds drawn together.
        self.group = [seeds if shared else index for index, seeds in enumerate(resampled.seeds)]
        self.draws = {
            group: random.integers(scores.shape[1], size=scores[1:].shape)
            for group, scores in zip(self.group, self.f1, strict=True)
        }

    def contrast(self, signs: Mapping[int, int]) -> tuple[float, float, list[tuple[float, int]]]:
        """A signed sum of systems: its value, its variance, and each noise source's variance and degrees."""
        groups: dict[object, NDArray[np.float64]] = {}
        for system, sign in signs.items():
            groups[self.group[system]] = groups.get(self.group[system], 0) + sign * self.f1[system]
        over_seeds = np.sum([scores.mean(axis=1) for scores in groups.values()], axis=0)
        by_documents = over_seeds[1:] * _unbiasing(self.documents)
        sources = [(float(by_documents.var()), self.documents - 1)]
        replicates = by_documents
        for group, scores in groups.items():
            if (seeds := scores.shape[1]) > 1:
                drawn = np.take_along_axis(scores[1:], self.draws[group], axis=1).mean(axis=1)  # type: ignore[index]
                replicates = replicates + (drawn - scores[1:].mean(axis=1)) * _unbiasing(seeds)
                sources.append((float(scores[0].var(ddof=1)) / seeds, seeds - 1))
        return float(over_seeds[0]), float(replicates.var()), sources


def _unbiasing(size: int) -> float:
    """A bootstrap of n values shows only (n - 1) / n of their mean's variance."""
    return math.sqrt(size / (size - 1))


def _significance(folds: Sequence[_Fold]) -> Significance:
    alone = [_test(folds, {system: 1}, lowest=0)[0] for system in range(len(folds[0].f1))]
    pairs = list(combinations(sorted(range(len(alone)), key=lambda system: -alone[system].value), 2))
    tested = [_test(folds, {first: 1, second: -1}, lowest=-1) for first, second in pairs]
    corrected = holm_corrected([p for _, p in tested])
    return Significance(
        alone,
        [Difference(*pair, *test, p) for pair, test, p in zip(pairs, tested, corrected, strict=True)],
    )


def holm_corrected(p_values: Sequence[float]) -> list[float]:
    # statsmodels has this, but collects garbage at every call, which takes long beside a loaded corpus.
    order = np.argsort(p_values)
    ascending = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(ascending, 1)[np.argsort(order)].tolist()


def _test(folds: Sequence[_Fold], signs: Mapping[int, int], lowest: float) -> tuple[Estimate, float]:
    from scipy.special import stdtr, stdtrit  # Student's t; scipy.stats takes a second to import

    values, variances, noise = zip(*(fold.contrast(signs) for fold in folds), strict=True)
    value, error = sum(values) / len(folds), math.sqrt(sum(variances)) / len(folds)
    sources = [source for of_fold in noise for source in of_fold]
    # The smallest p that a sign test could give, when every document favours the same system.
    least_p = 0.5 ** (sum(fold.documents for fold in folds) - 1)
    if error < 1e-12:
        return Estimate(value, value, value), least_p if abs(value) > 1e-12 else 1.0
    spread = sum(variance**2 / degrees for variance, degrees in sources)
    degrees = sum(variance for variance, _ in sources) ** 2 / spread if spread else 1
    margin = float(stdtrit(degrees, 1 - LEVEL / 2)) * error
    p_value = max(2 * float(stdtr(degrees, -abs(value) / error)), least_p)
    return Estimate(value, max(value - margin, lowest), min(value + margin, 1)), p_value
