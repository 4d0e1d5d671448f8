"""Confidence intervals and paired tests, from a bootstrap over test documents and the spread between seeds.

Percentiles of a bootstrap over three seeds are far too narrow. So the bootstrap gives only variances, which
`benchmark.metrics.noise` holds against Student's t.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmark.metrics.noise import DocumentNoise, Noise, SeedNoise, combined
from benchmark.metrics.spans import Outcomes, macro_rates, micro_rates

LEVEL = 0.05
METRICS = ("micro", "macro")

_WEIGHTS_AT_ONCE = 2_000_000
_MORE_SEEDS = range(1, 101)
_TIMES_THE_DOCUMENTS = [1.1**power for power in range(1, 49)]  # up to a hundredfold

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
    noise: Noise = field(default_factory=Noise)

    @property
    def is_significant(self) -> bool:
        return self.holm_p_value < LEVEL


@dataclass(frozen=True)
class Significance:
    estimates: list[Estimate]
    differences: list[Difference]
    noises: list[Noise] = field(default_factory=list)  # of the estimates

    def contrast(self, signs: Mapping[int, int]) -> tuple[float, Noise]:
        """One system, or one minus another."""
        value = sum(sign * self.estimates[system].value for system, sign in signs.items())
        return value, self.between(*signs).noise if len(signs) > 1 else self.noises[next(iter(signs))]

    def between(self, one: int, other: int) -> Difference:
        return next(found for found in self.differences if {found.first, found.second} == {one, other})

    def beaten_by(self, winner: int) -> list[int]:
        return [found.second for found in self.differences if found.first == winner and found.is_significant]

    def to_settle(self, lead: Difference) -> tuple[int | None, float | None]:
        """How many more seeds, or how many times the test documents, would make a lead of this size significant.

        None where no reasonable number would.
        """
        level = LEVEL / sum(other.p_value >= lead.p_value for other in self.differences)  # as Holm would hold it

        def settles(noise: Noise) -> bool:
            return noise.p_value(lead.estimate.value) < level

        more_seeds = _MORE_SEEDS if lead.noise.seeds_differ else ()
        return (
            next((more for more in more_seeds if settles(lead.noise.with_more_seeds(more))), None),
            next((times for times in _TIMES_THE_DOCUMENTS if settles(lead.noise.with_more_documents(times))), None),
        )


def compare(
    systems: Sequence[Counts],
    seeds_are_shared: bool,
    resamples: int = 2000,
    units: Mapping[int, NDArray[np.integer]] | None = None,
) -> dict[str, Significance]:
    """Micro and macro F1 of systems tested on the same folds, each of at least two documents or groups.

    With `seeds_are_shared`, as under a budget where the seed picks the training subset, seeds are paired. For a fold
    whose documents are resampled in groups, `units` has the group of each, numbered from 0.
    """
    random = np.random.default_rng(0)
    folds = [
        _resample_fold([system[fold] for system in systems], (units or {}).get(fold), random, resamples)
        for fold in sorted(systems[0])
    ]
    return {
        metric: _significance([_Fold(fold, index, seeds_are_shared, len(folds)) for fold in folds], len(systems))
        for index, metric in enumerate(METRICS)
    }


def average(corpora: Sequence[tuple[Significance, Sequence[int]]]) -> Significance:
    """Of the mean over corpora, each with the same weight. Each comes with the places that the systems have in it.

    The corpora are taken as given: the noise is that of their test documents and seeds, not of picking other corpora.
    """
    return _significance([_Corpus(tested, places, len(corpora)) for tested, places in corpora], len(corpora[0][1]))


@dataclass(frozen=True)
class _Corpus:
    """Its share of the mean over `count` corpora."""

    tested: Significance
    places: Sequence[int]
    count: int

    def contrast(self, signs: Mapping[int, int]) -> tuple[float, Noise]:
        value, noise = self.tested.contrast({self.places[system]: sign for system, sign in signs.items()})
        return value / self.count, noise.scaled(1 / self.count)


@dataclass(frozen=True)
class _Resampled:
    units: int
    seeds: list[tuple[int, ...]]  # for each system
    f1: list[NDArray[np.float64]]  # for each system, metrics × (1 + resamples) × seeds; row 0 is the real test set


def _resample_fold(
    systems: Sequence[Mapping[int, Outcomes]],
    unit_of: NDArray[np.integer] | None,
    random: np.random.Generator,
    resamples: int,
) -> _Resampled:
    seeds = [tuple(sorted(system)) for system in systems]
    runs = [system[seed] for system in systems for seed in sorted(system)]
    unit_of = np.arange(runs[0].documents) if unit_of is None else unit_of
    units, counts = int(unit_of.max()) + 1, [_sparse_counts(run, unit_of) for run in runs]
    parts = [_f1(counts, np.ones((units, 1), dtype=np.float32))]
    at_once = max(_WEIGHTS_AT_ONCE // units, 1)
    for done in range(0, resamples, at_once):
        draws = random.integers(units, size=(min(at_once, resamples - done), units))
        weights = np.stack([np.bincount(draw, minlength=units) for draw in draws])
        parts.append(_f1(counts, np.ascontiguousarray(weights.T, dtype=np.float32)))
    f1 = np.concatenate(parts, axis=1)
    return _Resampled(units, seeds, np.split(f1, np.cumsum([len(of) for of in seeds])[:-1], axis=2))


def _sparse_counts(run: Outcomes, unit_of: NDArray[np.integer]) -> Any:
    """(types × 3) × units. Single precision is exact for counts below 16 million."""
    from scipy.sparse import csc_array

    ones = np.ones(len(run.rows), dtype=np.float32)
    return csc_array((ones, (run.columns, unit_of[run.rows])), shape=(3 * len(run.types), unit_of.max() + 1))


def _f1(counts: Sequence[Any], weights: NDArray[np.float32]) -> NDArray[np.float64]:
    """Metrics × samples × runs. `weights` is units × samples, and says how often a sample holds a unit."""
    f1 = np.empty((len(METRICS), weights.shape[1], len(counts)))
    for number, run in enumerate(counts):
        totals = (run @ weights).T.reshape(weights.shape[1], run.shape[0] // 3, 3).astype(np.float64)
        f1[:, :, number] = micro_rates(totals)[:, 2], macro_rates(totals)[:, 2]
    return f1


class _Fold:
    """One metric on one fold, as its share of the mean over `folds`."""

    def __init__(self, resampled: _Resampled, metric: int, shared: bool, folds: int) -> None:
        self.units = resampled.units
        self.f1 = [scores[metric] / folds for scores in resampled.f1]
        # Systems with one pairing are subtracted seed by seed.
        self.pairing = [seeds if shared else index for index, seeds in enumerate(resampled.seeds)]

    def contrast(self, signs: Mapping[int, int]) -> tuple[float, Noise]:
        """A signed sum of systems: its value and its noise."""
        paired: dict[object, NDArray[np.float64]] = {}
        for system, sign in signs.items():
            paired[self.pairing[system]] = paired.get(self.pairing[system], 0) + sign * self.f1[system]
        over_seeds = np.sum([scores.mean(axis=1) for scores in paired.values()], axis=0)
        seeds = tuple(self._seed_noise(scores) for scores in paired.values() if scores.shape[1] > 1)
        variance = self._variance(over_seeds) - sum(part.luck for part in seeds)
        return float(over_seeds[0]), Noise((DocumentNoise(variance, self.units),), seeds)

    def _seed_noise(self, scores: NDArray[np.float64]) -> SeedNoise:
        seeds = scores.shape[1]
        luck = self._variance(scores - scores.mean(axis=1, keepdims=True)) / (seeds - 1)
        return SeedNoise(float(scores[0].var(ddof=1)) / seeds, luck, seeds)

    def _variance(self, scores: NDArray[np.float64]) -> float:
        """Over the resamples. A bootstrap of n values shows only (n - 1) / n of their mean's variance."""
        return float(scores[1:].var(axis=0).mean()) * self.units / (self.units - 1)


def _significance(folds: Sequence[_Fold | _Corpus], systems: int) -> Significance:
    single = [_test(folds, {system: 1}, lowest=0) for system in range(systems)]
    alone = [estimate for estimate, _, _ in single]
    pairs = list(combinations(sorted(range(len(alone)), key=lambda system: -alone[system].value), 2))
    tested = [_test(folds, {first: 1, second: -1}, lowest=-1) for first, second in pairs]
    corrected = holm_corrected([p for _, p, _ in tested])
    differences = [
        Difference(*pair, estimate, p, holm_p, noise)
        for pair, (estimate, p, noise), holm_p in zip(pairs, tested, corrected, strict=True)
    ]
    return Significance(alone, differences, [noise for _, _, noise in single])


def holm_corrected(p_values: Sequence[float]) -> list[float]:
    # statsmodels has this, but collects garbage at every call, which takes long beside a loaded corpus.
    order = np.argsort(p_values)
    ascending = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(ascending, 1)[np.argsort(order)].tolist()


def _test(folds: Sequence[_Fold | _Corpus], signs: Mapping[int, int], lowest: float) -> tuple[Estimate, float, Noise]:
    values, parts = zip(*(fold.contrast(signs) for fold in folds), strict=True)
    value, noise = sum(values), combined(parts)
    margin = noise.margin(LEVEL)
    return Estimate(value, max(value - margin, lowest), min(value + margin, 1)), noise.p_value(value), noise
