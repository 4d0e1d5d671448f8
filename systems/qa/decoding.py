"""Span decoding on the band of short spans, for a whole batch at once."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Logits = NDArray[np.float32]  # windows × positions


class Candidate(NamedTuple):
    first: int
    last: int  # inclusive
    score: float
    label: str = ""


def band_scores(start: Logits, end: Logits, allowed: NDArray[np.bool_], longest: int) -> Logits:
    """`[w, i, k]` scores the span from position i to i + k; it is -inf unless both ends are allowed."""
    starts, ends, longest = _band_edges(start, end, allowed, longest)
    return starts[:, :, None] + sliding_window_view(ends, longest, axis=1)


def _band_edges(start: Logits, end: Logits, allowed: NDArray[np.bool_], longest: int) -> tuple[Logits, Logits, int]:
    """The start and end logits, with -inf where not allowed, and the band's width. The ends are padded by it."""
    longest = min(longest, width := start.shape[1])
    ends = np.full((len(end), width + longest - 1), -np.inf, dtype=end.dtype)
    np.copyto(ends[:, :width], end, where=allowed)
    return np.where(allowed, start, -np.inf), ends, longest


def _best_apart(window_count: int, cells: tuple[NDArray[np.intp], ...], scores: Logits) -> list[list[Candidate]]:
    """`without_overlaps` for each window of a batch. It works on arrays, since most candidates are dropped."""
    found: list[list[Candidate]] = [[] for _ in range(window_count)]
    taken = [0] * window_count  # a bit for each position
    order = np.argsort(-scores, kind="stable")
    windows, firsts, extents = (axis[order].tolist() for axis in cells)
    for window, first, extent, score in zip(windows, firsts, extents, scores[order].tolist(), strict=True):
        if not taken[window] & (positions := ((2 << extent) - 1) << first):
            taken[window] |= positions
            found[window].append(Candidate(first, first + extent, score))
    return found


def without_overlaps(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Of overlapping spans keeps the best. The result is ordered best first."""
    kept = []
    taken: set[int] = set()
    for candidate in sorted(candidates, key=lambda c: (-c.score, c.first, c.last)):
        if taken.isdisjoint(positions := range(candidate.first, candidate.last + 1)):
            taken.update(positions)
            kept.append(candidate)
    return kept


def decode_multi_span(
    start: Logits,
    end: Logits,
    allowed: NDArray[np.bool_],
    longest: int,
    threshold: float = 0,
    no_crossing: bool = False,
) -> list[list[Candidate]]:
    """Thesis 3.2.2: spans whose logits sum above the threshold, unless the first token's pair beats them all."""
    starts, ends, longest = _band_edges(start, end, allowed, longest)
    # Few starts pass the threshold even with their window's best end, so only their rows of the band are summed.
    windows, firsts = np.nonzero(starts + ends.max(axis=1, keepdims=True) > threshold)
    scores = starts[windows, firsts, None] + ends.take((windows * ends.shape[1] + firsts)[:, None] + np.arange(longest))
    keep = scores > threshold
    if no_crossing:
        room = _room_before_the_next(allowed & (start > 0), allowed & (end > 0))
        keep &= np.arange(longest) < room[windows, firsts, None]
    rows, extents = np.divmod(np.flatnonzero(keep), longest)
    found = _best_apart(len(start), (windows[rows], firsts[rows], extents), scores[rows, extents])
    no_answer = (start[:, 0] + end[:, 0]).tolist()
    return [kept if kept and kept[0].score > null else [] for kept, null in zip(found, no_answer, strict=True)]


def _room_before_the_next(starts: NDArray[np.bool_], ends: NDArray[np.bool_]) -> NDArray[np.intp]:
    """From each position, how far it is to a start that comes after an end."""
    positions = np.arange(width := starts.shape[1])

    def next_marked(marks: NDArray[np.bool_]) -> NDArray[np.intp]:
        return np.minimum.accumulate(np.where(marks, positions, width)[:, ::-1], axis=1)[:, ::-1]

    next_start = np.pad(next_marked(starts), ((0, 0), (0, 2)), constant_values=width)
    return np.take_along_axis(next_start, next_marked(ends) + 1, axis=1) - positions


def decode_single_span(
    start: Logits, end: Logits, allowed: NDArray[np.bool_], longest: int, n_best: int, threshold: float
) -> list[list[Candidate]]:
    """QaNER: of the `n_best` most probable spans, those with P(start) + P(end) above the threshold."""
    log_start, log_end = _log_probabilities(start, allowed), _log_probabilities(end, allowed)
    scores = band_scores(log_start, log_end, allowed, longest)
    flat = scores.reshape(len(scores), -1)
    rank = min(n_best, flat.shape[1])
    least = np.partition(flat, -rank, axis=1)[:, -rank, None, None]
    sums = band_scores(np.exp(log_start), np.exp(log_end), allowed, longest)
    cells = np.nonzero((scores >= least) & (sums > threshold))
    return _best_apart(len(scores), cells, scores[cells])


def decode_counted(
    start: Logits, end: Logits, allowed: NDArray[np.bool_], longest: int, counts: NDArray[np.intp]
) -> list[list[Candidate]]:
    """MTMSN: each window's `counts` most probable spans that do not overlap."""
    scores = band_scores(_log_probabilities(start, allowed), _log_probabilities(end, allowed), allowed, longest)
    firsts = np.arange(scores.shape[1])[:, None]
    lasts = firsts + np.arange(scores.shape[2])
    found: list[list[Candidate]] = [[] for _ in scores]
    for band, count, kept in zip(scores, counts, found, strict=True):
        while len(kept) < count and np.isfinite(best := band.max()):
            first, extent = divmod(int(band.argmax()), band.shape[1])
            kept.append(Candidate(first, first + extent, float(best)))
            band[(firsts <= first + extent) & (lasts >= first)] = -np.inf
    return found


def _log_probabilities(logits: Logits, allowed: NDArray[np.bool_]) -> Logits:
    """A softmax over the allowed positions and the first token."""
    counted = np.where(allowed | (np.arange(logits.shape[1]) == 0), logits, -np.inf)
    shifted = counted - counted.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
