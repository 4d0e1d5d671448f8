"""Where to cut a long text for a system that reads whole words."""

from collections.abc import Callable, Iterator, Sequence

_SENTENCE_ENDS = tuple(".!?\u3002\uff01\uff1f")


def passage_edges(
    text: str, words: Sequence[tuple[int, int]], furthest: Callable[[int], int]
) -> Iterator[tuple[int, int]]:
    """Each passage's first word, and the one after its last. `furthest` gives the most that the second may be.

    A passage ends at a line or a sentence if one ends in its second half.
    """
    first = 0
    while first < len(words):
        stop = min(max(furthest(first), first + 1), len(words))
        if stop < len(words):
            cuts = range(stop, first + (stop - first) // 2, -1)
            lines = [cut for cut in cuts if "\n" in text[words[cut - 1][1] : words[cut][0]]]
            sentences = [cut for cut in cuts if text.endswith(_SENTENCE_ENDS, 0, words[cut - 1][1])]
            stop = (lines or sentences or [stop])[0]
        yield first, stop
        first = stop
