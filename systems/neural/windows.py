"""What a model reads: a document's word pieces, lined up with its words, in windows that leave none out."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from benchmark import Document, InputError, Span, Words


@dataclass(frozen=True)
class WordHeads:
    """The words that a tagger can tag, each by its first piece. Words that share one count as one."""

    pieces: NDArray[np.intp]
    starts: list[int]
    ends: list[int]


@dataclass(frozen=True, eq=False)
class Pieces:
    """A text's piece ids and character offsets. A piece of white space has no width."""

    ids: NDArray[np.int32]
    starts: NDArray[np.int32]
    ends: NDArray[np.int32]
    text: str
    words: Words
    types: frozenset[str] | None = None  # as in its document

    def __len__(self) -> int:
        return len(self.ids)

    def locate(self, span: Span) -> tuple[int, int] | None:
        """The first and last piece that the span touches."""
        first = int(self.ends.searchsorted(span.start, "right"))
        last = int(self.starts.searchsorted(span.end, "left")) - 1
        return (first, last) if first <= last else None

    @cached_property
    def on_word_edges(self) -> NDArray[np.bool_]:
        """Two rows: which pieces start a word, and which end one."""
        return np.stack([np.isin(self.starts, self.words.starts), np.isin(self.ends, self.words.ends)])

    @cached_property
    def heads(self) -> WordHeads:
        starts, ends = np.asarray(self.words.starts), np.asarray(self.words.ends)
        first = self.ends.searchsorted(starts, "right")
        has_piece = (first < self.starts.searchsorted(ends, "left")) & (starts < ends)
        first, starts, ends = first[has_piece], starts[has_piece], ends[has_piece]
        pieces, earliest = np.unique(first, return_index=True)
        latest = first.searchsorted(pieces, "right") - 1
        return WordHeads(pieces, starts[earliest].tolist(), ends[latest].tolist())


@dataclass(frozen=True)
class Frame:
    """The special tokens and the question that stand around a passage."""

    before: tuple[int, ...]
    after: tuple[int, ...]
    segments: tuple[tuple[int, ...], int, tuple[int, ...]]  # token type ids before, in and after the passage
    label: str = ""  # the entity type that the question asks for

    def __len__(self) -> int:
        return len(self.before) + len(self.after)


class Tokenizer:
    """Tokenizes running text, since pre-split words lose the leading-space marker that some models need."""

    def __init__(self, pretrained: Any) -> None:
        if not hasattr(pretrained, "backend_tokenizer"):
            raise InputError(f"the tokenizer of '{pretrained.name_or_path}' gives no character offsets")
        if len(pretrained) <= len(pretrained.all_special_ids):
            raise InputError(f"'{pretrained.name_or_path}' has no tokenizer files")
        self.pretrained = pretrained
        self.pad_id: int = pretrained.pad_token_id or 0
        self._single, self._pair = pretrained("a"), pretrained("a", "b")
        self.special_ids = set(pretrained.all_special_ids) - {pretrained.unk_token_id}
        self.cuts_numbers = True  # from the punctuation beside them; a saved model says whether it trained so
        self._known: WeakKeyDictionary[Document, Pieces] = WeakKeyDictionary()

    def pieces(self, document: Document) -> Pieces:
        """Remembered for as long as the document lives."""
        if (pieces := self._known.get(document)) is None:
            table = np.array(list(self._cut(document)), dtype=np.int32).reshape(-1, 3)
            ids, starts, ends = table.T.copy()
            pieces = self._known[document] = Pieces(ids, starts, ends, document.text, document.words, document.types)
        return pieces

    def ids(self, text: str) -> list[int]:
        return self.pieces(Document("", text)).ids.tolist()

    def uncut_ids(self, text: str) -> list[int]:
        """The model's own pieces, for text in which no span is sought by its offsets."""
        return self._encode(text).ids

    def frame(self, question: Sequence[int] | None = None, label: str = "", question_last: bool = False) -> Frame:
        """Reads the model's layout of special tokens off an example, which works for any architecture."""
        example = self._single if question is None else self._pair
        passage_side = 0 if question is None or question_last else 1
        segment_ids = example.encodings[0].type_ids
        tokens: list[tuple[int, int]] = []
        previous, at, passage_segment = None, 0, 0
        for token, segment, side in zip(example["input_ids"], segment_ids, example.sequence_ids(), strict=True):
            if side is None:
                tokens.append((token, segment))
            elif side == passage_side:
                at, passage_segment = len(tokens), segment
            elif side != previous:
                tokens += [(piece, segment) for piece in question or ()]
            previous = side
        ids, segments = tuple(token for token, _ in tokens), tuple(segment for _, segment in tokens)
        return Frame(ids[:at], ids[at:], (segments[:at], passage_segment, segments[at:]), label)

    def _encode(self, text: str) -> Any:
        backend = self.pretrained.backend_tokenizer
        backend.encode_special_tokens = True  # "</s>" in a document is ordinary text
        return backend.encode(text, add_special_tokens=False)

    def _cut(self, document: Document) -> Iterator[tuple[int, int, int]]:
        text = document.text
        encoding = self._encode(text)
        # Where an affix has been cut off a word, a piece must end too.
        affixes = sorted(set(document.words.starts).intersection(document.words.ends) - set(Words.of(text).starts))
        for piece, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
            quoted = text[start:end]
            if affixes or not quoted.isalnum():
                start += len(quoted) - len(quoted.lstrip())
                end = start + len(quoted.strip())
                inside = affixes[bisect_right(affixes, start) : bisect_left(affixes, end)]
                if cuts := inside or self._cuts_inside(piece, start, end, document):
                    yield from self._recut(text, [start, *cuts, end])
                    continue
            yield piece, start, end

    def _cuts_inside(self, piece: int, start: int, end: int, document: Document) -> Sequence[int]:
        if piece in self.special_ids:  # XLM-R finds "<s>" in plain text whatever it is told
            return range(start + 1, end)
        quoted = document.text[start:end]
        # One piece for the ".," of "Acme Inc.,", or the "25." of "Main Street 25.", puts a mention's end out of reach.
        joins_marks = len(set(quoted)) > 1 and len(quoted) <= 4 and not any(map(str.isalnum, quoted))
        has_number = any(map(str.isnumeric, quoted)) and not any(map(str.isalpha, quoted))
        if joins_marks or (has_number and self.cuts_numbers):
            starts = document.words.starts
            return starts[bisect_right(starts, start) : bisect_left(starts, end)]
        return ()

    def _recut(self, text: str, edges: list[int]) -> Iterator[tuple[int, int, int]]:
        for start, end in pairwise(edges):
            space = " " if text[start - 1 : start] == " " else ""
            encoding = self._encode(space + text[start:end])
            for piece, token in zip(encoding.ids, encoding.tokens, strict=True):
                if token != "▁":
                    yield piece, start, end


@dataclass(frozen=True, slots=True)
class Window:
    """The pieces from `start` up to `stop`, inside a frame."""

    pieces: Pieces
    start: int
    stop: int
    frame: Frame

    def __len__(self) -> int:
        return self.stop - self.start + len(self.frame)

    @property
    def shift(self) -> int:
        """Add it to a piece's index to get its position in the model's input."""
        return len(self.frame.before) - self.start

    @property
    def passage(self) -> slice:
        """The passage's positions in the model's input."""
        return slice(self.start + self.shift, self.stop + self.shift)

    @property
    def words(self) -> slice:
        """Which of `pieces.heads` lie in this window."""
        first, stop = self.pieces.heads.pieces.searchsorted([self.start, self.stop]).tolist()
        return slice(first, stop)

    @property
    def word_offsets(self) -> list[tuple[int, int]]:
        """Where each word stands in the document's text."""
        heads = self.pieces.heads
        return list(zip(heads.starts[self.words], heads.ends[self.words], strict=True))

    @property
    def word_positions(self) -> NDArray[np.intp]:
        """The position in the model's input of each word's first piece."""
        return self.pieces.heads.pieces[self.words] + self.shift


@dataclass(frozen=True, slots=True)
class Example:
    """A window with what should be learnt from it. A batch's summed loss is divided by its summed `weight`."""

    window: Window
    target: Any
    weight: int = 1

    def __len__(self) -> int:
        return len(self.window)


def require_room(frame: Frame, size: int, overlap: int = 0) -> int:
    """The passage tokens that fit in a window."""
    room = size - len(frame)
    if room < 1:
        raise InputError(f"window={size} leaves no room for text beside {len(frame)} question and special tokens")
    if overlap >= room:
        raise InputError(
            f"overlap={overlap} must be less than the {room} passage tokens that fit in window={size} "
            f"beside {len(frame)} question and special tokens"
        )
    return room


def sliding_windows(pieces: Pieces, frame: Frame, size: int, overlap: int) -> list[Window]:
    room = require_room(frame, size, overlap)
    starts = range(0, max(len(pieces) - overlap, 1), room - overlap) if len(pieces) else ()
    return [Window(pieces, start, min(start + room, len(pieces)), frame) for start in starts]


def word_chunks(pieces: Pieces, frame: Frame, size: int) -> list[Window]:
    """Contiguous windows, as full as they can be without cutting a word that fits in one."""
    room = require_room(frame, size)
    heads = pieces.heads.pieces
    windows = []
    start = 0
    while start < len(pieces):
        stop = min(start + room, len(pieces))
        if stop < len(pieces) and (fitting := int(heads.searchsorted(stop, "right"))) and heads[fitting - 1] > start:
            stop = int(heads[fitting - 1])
        windows.append(Window(pieces, start, stop, frame))
        start = stop
    return windows


def pad_windows(windows: Sequence[Window], pad_id: int) -> dict[str, NDArray[np.int64]]:
    shape = (len(windows), max(map(len, windows)))
    ids = np.full(shape, pad_id, dtype=np.int64)
    segments, mask = np.zeros_like(ids), np.zeros_like(ids)
    for row, window in enumerate(windows):
        frame, passage, length = window.frame, window.passage, len(window)
        parts = (slice(0, passage.start), passage, slice(passage.stop, length))
        content: tuple[Any, ...] = (frame.before, window.pieces.ids[window.start : window.stop], frame.after)
        segment_ids: tuple[Any, ...] = frame.segments
        for part, part_ids, part_segments in zip(parts, content, segment_ids, strict=True):
            ids[row, part], segments[row, part] = part_ids, part_segments
        mask[row, :length] = 1
    return {"input_ids": ids, "token_type_ids": segments, "attention_mask": mask}
