import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from systems.qa.decoding import decode_counted, decode_multi_span, decode_single_span


def thesis_algorithm(start, end, allowed, longest):
    """Section 3.2.2, step by step on the full matrix."""
    cells = [(i, j) for i in range(len(start)) for j in range(len(end))]
    valid = [(i, j) for i, j in cells if (i, j) == (0, 0) or (allowed[i] and allowed[j] and 0 <= j - i < longest)]
    kept = best_without_overlap([(i, j) for i, j in valid if start[i] + end[j] > 0], lambda i, j: start[i] + end[j])
    return [] if kept[:1] == [(0, 0)] else [span for span in kept if span != (0, 0)]


def best_without_overlap(spans, score):
    kept = []
    for i, j in sorted(spans, key=lambda span: -score(*span)):
        if all(j < first or last < i for first, last in kept):
            kept.append((i, j))
    return kept


def random_batch(seed, whole_numbers=False):
    random = np.random.default_rng(seed)
    shape = (3, random.integers(2, 24))
    start, end = random.normal(random.uniform(-4, 1), 3, (2, *shape)).astype(np.float32)
    allowed = np.zeros(shape, dtype=bool)
    for row in allowed:
        first, stop = sorted(random.integers(1, shape[1] + 1, 2))
        row[first:stop] = random.random(stop - first) < 0.9
    return (start.round(), end.round(), allowed) if whole_numbers else (start, end, allowed)


@given(st.integers(0, 10**6), st.integers(1, 30), st.booleans())
def test_multi_span_decoding_is_the_thesis_algorithm(seed, longest, with_ties):
    batch = random_batch(seed, with_ties)
    found = [[(c.first, c.last) for c in window] for window in decode_multi_span(*batch, longest)]
    assert found == [thesis_algorithm(*window, longest) for window in zip(*batch, strict=True)]


@given(st.integers(0, 10**6), st.integers(1, 30), st.integers(-4, 4))
def test_no_span_holds_a_detected_end_and_a_later_start(seed, longest, threshold):
    batch = random_batch(seed)
    for start, end, allowed, found in zip(*batch, decode_multi_span(*batch, longest, threshold, True), strict=True):
        places = np.flatnonzero(allowed)
        gaps = [(e, s) for e in places for s in places if e < s and end[e] > 0 and start[s] > 0]
        scores = {(i, j): start[i] + end[j] for i in places for j in places if 0 <= j - i < longest}
        spans = [(i, j) for i, j in scores if scores[i, j] > threshold and not any(i <= e and s <= j for e, s in gaps)]
        kept = best_without_overlap(spans, lambda i, j, s=scores: s[i, j])
        assert [(c.first, c.last) for c in found] == (kept if kept and scores[kept[0]] > start[0] + end[0] else [])


@given(st.integers(0, 10**6), st.integers(1, 8), st.integers(1, 20), st.sampled_from([0.2, 0.6, 0.95]))
def test_single_span_decoding_is_the_brute_force_reading(seed, longest, n_best, threshold):
    batch = random_batch(seed)
    for start, end, allowed, found in zip(*batch, decode_single_span(*batch, longest, n_best, threshold), strict=True):
        counted = allowed | (np.arange(len(start)) == 0)
        p_start, p_end = (softmax(np.where(counted, logits, -np.inf)) for logits in (start, end))
        spans = [(i, j) for i in np.flatnonzero(allowed) for j in np.flatnonzero(allowed) if 0 <= j - i < longest]
        scores = {(i, j): start[i] + end[j] for i, j in spans}
        likely = [(i, j) for i, j in sorted(spans, key=scores.get)[-n_best:] if p_start[i] + p_end[j] > threshold]
        assert [(c.first, c.last) for c in found] == best_without_overlap(likely, lambda i, j, s=scores: s[i, j])


@given(st.integers(0, 10**6), st.integers(1, 8), st.lists(st.integers(0, 8), min_size=3, max_size=3))
def test_counted_decoding_is_non_maximum_suppression(seed, longest, counts):
    batch = random_batch(seed)
    for start, end, allowed, count, found in zip(*batch, counts, decode_counted(*batch, longest, counts), strict=True):
        scores = {(i, j): start[i] + end[j] for i in np.flatnonzero(allowed) for j in np.flatnonzero(allowed)}
        spans = [(i, j) for i, j in scores if 0 <= j - i < longest]
        assert [(c.first, c.last) for c in found] == best_without_overlap(spans, lambda i, j, s=scores: s[i, j])[:count]
