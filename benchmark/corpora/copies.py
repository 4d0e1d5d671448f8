"""Finding texts that are copies or near copies of each other, in time that grows with the words alone.

Two texts are near copies if two thirds of their pairs of adjacent words are common to both, whatever the case and
punctuation. MinHash (Broder 1997) proposes the candidates, and each is then compared exactly.
"""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from benchmark.documents import word_pattern
from benchmark.lists import grouped

_LEAST_SHARED = 2 / 3
# With these, a pair at the threshold is proposed with a chance of 99.9%.
_BANDS, _HASHES_A_BAND = 20, 3
_LEAST_AGREEING = 0.45  # of the hashes, for a candidate to be worth comparing
_TEXTS_AT_ONCE = 2000
_ASCII_WORD = re.compile("[a-z0-9]+")


def words_of(text: str) -> list[str]:
    """Without case or punctuation."""
    if text.isascii():  # the same words, several times sooner
        return _ASCII_WORD.findall(text.lower())
    return [word for word in word_pattern().findall(text.casefold()) if word[0].isalnum()]


def find_copies(texts: Sequence[str]) -> list[tuple[int, int]]:
    """Pairs of positions. A set of copies is linked by enough pairs to hold it together, and not by all."""
    words = [np.array([zlib.crc32(word.encode()) for word in words_of(text)], dtype=np.uint32) for text in texts]
    same = grouped(range(len(texts)), lambda at: words[at].tobytes() or texts[at]).values()
    found = [pair for copies in same for pair in pairwise(copies)]
    distinct = [first for first, *_ in same if len(words[first]) > 2]
    for one, other in _candidates([words[at] for at in distinct]):
        ours, theirs = (set(pairwise(words[distinct[at]].tolist())) for at in (one, other))
        if len(ours & theirs) >= _LEAST_SHARED * len(ours | theirs):
            found.append((distinct[one], distinct[other]))
    return found


def copy_sets(texts: Iterable[str]) -> dict[str, str]:
    """For each text that has a near copy, one text that stands for the whole set."""
    distinct, leader = list(dict.fromkeys(texts)), dict[int, int]()

    def leader_of(at: int) -> int:
        while leader.setdefault(at, at) != at:
            leader[at] = leader[leader[at]]
            at = leader[at]
        return at

    for one, other in find_copies(distinct):
        leader[leader_of(one)] = leader_of(other)
    return {distinct[at]: distinct[leader_of(at)] for at in list(leader)}


def _candidates(texts: Sequence[NDArray[np.uint32]]) -> Iterator[tuple[int, int]]:
    if not texts:
        return
    chunks = (texts[at : at + _TEXTS_AT_ONCE] for at in range(0, len(texts), _TEXTS_AT_ONCE))
    signatures = np.concatenate([_signatures(chunk) for chunk in chunks])
    pairs: set[tuple[int, int]] = set()
    for band in range(_BANDS):
        hashes = np.roll(signatures, -band * _HASHES_A_BAND, axis=1)[:, : _HASHES_A_BAND + 2]
        # Only neighbours in this order are paired, so a thousand texts from one template cost no million pairs.
        order = np.lexsort(hashes.T[::-1])
        meet = (hashes[order[1:], :_HASHES_A_BAND] == hashes[order[:-1], :_HASHES_A_BAND]).all(axis=1)
        first, second = order[:-1][meet], order[1:][meet]
        likely = (signatures[first] == signatures[second]).mean(axis=1) >= _LEAST_AGREEING
        pairs.update(
            zip(np.minimum(first, second)[likely].tolist(), np.maximum(first, second)[likely].tolist(), strict=True)
        )
    yield from sorted(pairs)


def _signatures(texts: Sequence[NDArray[np.uint32]]) -> NDArray[np.uint32]:
    """Texts × hash functions: the least value that each function gives to a pair of adjacent words."""
    pairs = np.concatenate([words[:-1].astype(np.uint64) << np.uint64(32) | words[1:] for words in texts])
    starts = np.cumsum([0, *(len(words) - 1 for words in texts[:-1])])
    least = []
    for _ in range(_BANDS * _HASHES_A_BAND):
        pairs = (pairs ^ pairs >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)  # each round is a new hash function
        least.append(np.minimum.reduceat(pairs, starts).astype(np.uint32))
    return np.stack(least, axis=1)
