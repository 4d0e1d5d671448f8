"""Cutting documents into parts, so that what belongs together is never both trained and tested on."""

import math
from collections.abc import Sequence

from benchmark.corpora.copies import find_copies
from benchmark.corpora.groups import Unit
from benchmark.documents import Document
from benchmark.hashing import hash_value
from benchmark.lists import grouped


class Cutter:
    def __init__(self, documents: Sequence[Document], parts: int, heeds_groups: bool = True) -> None:
        self._documents, self._parts = documents, parts
        self._clusters = _clusters(documents, parts, heeds_groups)
        self._sizes = [len({documents[at].text for at in cluster}) for cluster in self._clusters]
        self.unit: Unit = "blocks"  # with no word on where an article ends, any neighbours may be from one
        if heeds_groups and 2 * sum(bool(document.group) for document in documents) > len(documents):
            self.unit = "documents" if max(self._sizes) == 1 else "groups"

    @property
    def is_possible(self) -> bool:
        return len(self._clusters) >= self._parts

    def cut(self, places: int = 1) -> list[list[Document]]:
        """Each part has its documents in their own order, and of blocks it gets as many as `places`."""
        parts = self._in_blocks(places) if self.unit == "blocks" else self._dealt()
        part_of = {at: part for cluster, part in zip(self._clusters, parts, strict=True) for at in cluster}
        return [[d for at, d in enumerate(self._documents) if part_of[at] == part] for part in range(self._parts)]

    def _dealt(self) -> list[int]:
        """The largest first, each to the part that has least."""
        first_hashes = [min(hash_value(self._documents[at].text) for at in cluster) for cluster in self._clusters]
        parts, held = [0] * len(self._clusters), [0] * self._parts
        for number in sorted(range(len(parts)), key=lambda number: (-self._sizes[number], first_hashes[number])):
            parts[number] = held.index(min(held))
            held[parts[number]] += self._sizes[number]
        return parts

    def _in_blocks(self, places: int) -> list[int]:
        places = min(places, len(self._clusters) // self._parts or 1)
        blocks_left, size_left, held = places * self._parts, sum(self._sizes), 0
        block, parts = 0, []
        for number, size in enumerate(self._sizes):
            parts.append(block % self._parts)
            held += size
            clusters_left = len(self._sizes) - number - 1
            if blocks_left > 1 and (held * blocks_left >= size_left or clusters_left < blocks_left):
                block, blocks_left, size_left, held = block + 1, blocks_left - 1, size_left - held, 0
        return parts


def _clusters(documents: Sequence[Document], parts: int, heeds_groups: bool) -> list[list[int]]:
    """The positions of documents that must share a part, in order of the first of each."""
    first_of: dict[str, int] = {}
    cluster_of = [[at] for at in range(len(documents))]

    def join(one: int, other: int) -> None:
        if cluster_of[one] is not cluster_of[other]:
            smaller, larger = sorted((cluster_of[one], cluster_of[other]), key=len)
            larger += smaller
            for at in smaller:
                cluster_of[at] = larger

    for at, document in enumerate(documents):
        if heeds_groups and document.group:
            join(at, first_of.setdefault(document.group, at))
    # A line such as "Introduction" could chain every article into one, so no chain may outgrow a part.
    most = max(math.ceil(len(documents) / parts), 2)
    texts = [document.text for document in documents]
    for one, other in sorted(find_copies(texts), key=lambda pair: -len(texts[pair[0]])):
        ours, theirs = cluster_of[one], cluster_of[other]
        is_lone_copy = texts[one] == texts[other] and min(len(ours), len(theirs)) == 1
        if is_lone_copy or len(ours) + len(theirs) <= most:
            join(one, other)
    return list(grouped(range(len(documents)), lambda at: id(cluster_of[at])).values())
