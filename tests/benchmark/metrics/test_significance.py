import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from benchmark.metrics.significance import compare, holm_corrected
from benchmark.metrics.spans import Outcomes


def as_outcomes(counts):
    """From documents × types × 3."""
    rows, columns = np.nonzero(flat := counts.reshape(len(counts), -1))
    types = [f"type{number}" for number in range(counts.shape[1])]
    return Outcomes(len(counts), types, *(np.repeat(axis, flat[rows, columns]) for axis in (rows, columns)))


def simulated(random, skills, seeds, seed_noise, documents=80, shared_noise=0.0):
    """Systems that meet the same easy and hard documents, and whose skill varies from seed to seed."""
    mentions = random.integers(1, 6, size=(documents, 2))
    ease = random.normal(0, 0.1, size=(documents, 1))
    subset_luck = random.normal(0, shared_noise, size=seeds)

    def counts(skill):
        right = random.binomial(mentions, np.clip(skill + ease, 0, 1))
        return as_outcomes(np.stack([right, random.binomial(mentions - right, 0.7), mentions - right], axis=-1))

    return [
        {1: {seed: counts(skill + subset_luck[seed] + random.normal(0, seed_noise)) for seed in range(seeds)}}
        for skill in skills
    ]


def share_rejected(trials, skills, shared=False, **design):
    random = np.random.default_rng(7)
    found = [compare(simulated(random, skills, **design), shared, resamples=200)["micro"] for _ in range(trials)]
    return np.mean([any(pair.is_significant for pair in comparison.differences) for comparison in found])


@pytest.mark.parametrize(
    "design",
    [
        {"seeds": 3, "seed_noise": 0.05},
        {"seeds": 5, "seed_noise": 0.08},
        {"seeds": 2, "seed_noise": 0.03},
        {"seeds": 3, "seed_noise": 0.05, "shared_noise": 0.08, "shared": True},
        {"seeds": 1, "seed_noise": 0.0},
    ],
    ids=str,
)
def test_equal_systems_are_rarely_told_apart(design):
    rejected = share_rejected(400, [0.6, 0.6], **design)
    print(f"rejected {rejected:.1%}")
    assert rejected <= 0.065


def test_holm_holds_the_level_over_all_pairs():
    assert share_rejected(150, [0.6] * 4, seeds=3, seed_noise=0.05) <= 0.06


def test_a_real_gap_is_found():
    found = share_rejected(100, [0.7, 0.5], seeds=3, seed_noise=0.03)
    print(f"found {found:.1%}")
    assert found >= 0.85


def test_with_one_seed_the_interval_matches_scipys_bootstrap():
    [system] = simulated(np.random.default_rng(1), [0.6], seeds=1, seed_noise=0, documents=300)
    outcomes = system[1][0]
    columns = tuple(np.bincount(outcomes.rows[outcomes.columns % 3 == kind], minlength=300) for kind in range(3))

    def f1(tp, fp, fn, axis):
        return 2 * tp.sum(axis) / (2 * tp + fp + fn).sum(axis)

    theirs = stats.bootstrap(columns, f1, paired=True, random_state=0).confidence_interval
    [ours] = compare([system], seeds_are_shared=False)["micro"].estimates
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs), abs=0.003)


def test_identical_predictions_do_not_differ():
    [system] = simulated(np.random.default_rng(1), [0.6], seeds=1, seed_noise=0)
    assert compare([system, system], seeds_are_shared=False)["macro"].differences[0].holm_p_value == 1


@settings(max_examples=15)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_agrees_with_statsmodels(p_values):
    assert holm_corrected(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_memory_follows_the_mentions_and_not_documents_times_types():
    documents, types = 5000, [f"type{number}" for number in range(400)]
    random, rows = np.random.default_rng(0), np.arange(5000)
    systems = [
        {1: {1: Outcomes(documents, types, rows, random.integers(3 * len(types), size=documents))}} for _ in range(6)
    ]
    tracemalloc.start()
    compare(systems, seeds_are_shared=False, resamples=50)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < documents * len(types) * 3 * 8  # one system's counts, held densely
