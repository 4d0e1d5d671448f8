import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from benchmark.metrics.significance import compare, holm_corrected


def simulated(random, skills, seeds, seed_noise, documents=80, shared_noise=0.0):
    """Systems that meet the same easy and hard documents, and whose skill varies from seed to seed."""
    mentions = random.integers(1, 6, size=(documents, 2))
    ease = random.normal(0, 0.1, size=(documents, 1))
    subset_luck = random.normal(0, shared_noise, size=seeds)

    def counts(skill):
        right = random.binomial(mentions, np.clip(skill + ease, 0, 1))
        return np.stack([right, random.binomial(mentions - right, 0.7), mentions - right], axis=-1)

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
    columns = tuple(system[1][0].sum(axis=1).T)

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
