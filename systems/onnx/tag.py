"""Finds named entities with the model in this folder. It needs only: pip install onnxruntime 'tokenizers<1'

    python tag.py [--int8] < one-text-a-line.txt    (a line may also be JSON, with "text" or "tokens")

    from tag import Tagger
    Tagger().tag("Some text.")

Offsets count characters, with the end exclusive. A text may be of any length.
"""

import json
import re
import runpy
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
import tokenizers
from tokenizers import Regex, Tokenizer, pre_tokenizers

if not tokenizers.__version__.startswith("0."):  # version 1 cannot cut a text into words for us
    raise ImportError(f"this needs tokenizers below 1, not {tokenizers.__version__}: pip install 'tokenizers<1'")

# Runs of letters and digits, and any other character alone. Scripts without spaces get a word for each character.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = rf"[[\p{{Alphabetic}}\p{{M}}\p{{Nd}}\p{{Pc}}\p{{Join_Control}}]&&[^_{_UNSPACED}]]+|(?=\S)\X"
_WORDS = pre_tokenizers.Split(Regex(_WORD), "removed", invert=True)
_BATCH_PIECES = 512

Found = tuple[int, int, str, float]  # first word, last word, type, score


class _Window(NamedTuple):
    ids: list[int]  # the model's input
    positions: list[int]  # of each word's first piece in it
    first_word: int


class Tagger:
    def __init__(self, folder: str | Path = Path(__file__).parent, int8: bool = False, threads: int = 0) -> None:
        """`int8` is faster, and changes some answers. With no `threads` it takes every core."""
        self.settings = json.loads(Path(folder, "settings.json").read_text("utf-8"))
        use = json.loads(Path(folder, "use.json").read_text("utf-8"))
        self.cutting = runpy.run_path(str(Path(folder, "cutting.py")))["Cutting"](**use["cutting"])
        self.least_score = use["threshold"]
        self.longest_name = max((name.count(" ") + 1 for name in self.settings.get("names", ())), default=0)
        self.tokenizer = Tokenizer.from_file(str(Path(folder, "tokenizer.json")))
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        self.tokenizer.encode_special_tokens = True  # "</s>" in a text is ordinary text
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(Path(folder, "model.int8.onnx" if int8 else "model.onnx"), options)

    def tag(self, text: str) -> list[dict[str, Any]]:
        return self.tag_all([text])[0]

    def tag_all(self, texts: Sequence[str]) -> list[list[dict[str, Any]]]:
        """Faster than `tag` on each, as the texts share batches."""
        if isinstance(texts, str):
            raise TypeError("tag_all takes a list of texts; for one text, call tag")
        texts = list(texts)
        read = [self.cutting.apply(text, _default_words) for text in texts]
        cut = [self._cut(text, words) for text, words, _ in read]
        scores = iter(self._read([window for _, windows in cut for window in windows]))
        decode = self._from_spans if "max_words" in self.settings else self._from_tags
        tagged = []
        for text, (as_read, all_words, stood_at), (words, windows) in zip(texts, read, cut, strict=True):
            decoded = decode(windows, [next(scores) for _ in windows]) if windows else []
            found = [(words[first][0], words[last][1], kind, score) for first, last, kind, score in decoded]
            for name in self._names(as_read, all_words):
                clashing = [own for own in found if own[0] < name[1] and name[0] < own[1]]
                if all(own[3] < name[3] for own in clashing):
                    found = [own for own in found if own not in clashing] + [name]
            places = sorted((stood_at[a], stood_at[b - 1] + 1, k, s) for a, b, k, s in found if s >= self.least_score)
            tagged.append([{"text": text[a:b], "start": a, "end": b, "type": k, "score": s} for a, b, k, s in places])
        return tagged

    # From text to the model's input.

    def _cut(self, text: str, plain_words: list[tuple[int, int]]) -> tuple[list[tuple[int, int]], list[_Window]]:
        """The words, and the windows that hold them. Words that share their first piece count as one."""
        pieces = list(self._pieces(text, plain_words))
        ids, starts, ends = ([piece[column] for piece in pieces] for column in range(3))
        by_head: dict[int, tuple[int, int]] = {}
        for start, end in plain_words:
            if start < end and (head := bisect_right(ends, start)) < bisect_left(starts, end):
                by_head[head] = (by_head.get(head, (start, end))[0], end)
        heads, before, after = list(by_head), self.settings["before"], self.settings["after"]
        windows = []
        for start, stop in self._edges(len(ids), heads):
            first = bisect_left(heads, start)
            if positions := [head - start + len(before) for head in heads[first : bisect_left(heads, stop)]]:
                windows.append(_Window(before + ids[start:stop] + after, positions, first))
        return list(by_head.values()), windows

    def _pieces(self, text: str, words: list[tuple[int, int]]) -> Iterator[tuple[int, int, int]]:
        word_starts = [start for start, _ in words]
        affixes = sorted({end for _, end in words}.intersection(word_starts) - {at for at, _ in _default_words(text)})
        encoding = self.tokenizer.encode(text, add_special_tokens=False)
        for piece, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
            quoted = text[start:end]
            start += len(quoted) - len(quoted.lstrip())
            end = start + len(quoted := quoted.strip())
            cuts: Sequence[int] = affixes[bisect_right(affixes, start) : bisect_left(affixes, end)]
            joins_marks = len(set(quoted)) > 1 and len(quoted) <= 4 and not any(map(str.isalnum, quoted))
            has_number = any(map(str.isnumeric, quoted)) and not any(map(str.isalpha, quoted))
            if piece in self.settings["special"] and not quoted.isalnum():
                cuts = range(start + 1, end)
            elif joins_marks or (has_number and self.settings["cuts_numbers"]):  # such as ".," or "25."
                cuts = word_starts[bisect_right(word_starts, start) : bisect_left(word_starts, end)]
            if not cuts:
                yield piece, start, end
            for left, right in pairwise([start, *cuts, end]) if cuts else ():
                space = " " if text[left - 1 : left] == " " else ""
                part = self.tokenizer.encode(space + text[left:right], add_special_tokens=False)
                yield from ((id, left, right) for id, token in zip(part.ids, part.tokens, strict=True) if token != "▁")

    def _edges(self, pieces: int, heads: list[int]) -> Iterator[tuple[int, int]]:
        """A span model's windows overlap. A tagger's are contiguous, and end between words."""
        room, start = self.settings["room"], 0
        if (overlap := self.settings.get("overlap")) is not None:
            yield from ((at, min(at + room, pieces)) for at in range(0, max(pieces - overlap, 1), room - overlap))
            return
        while start < pieces:
            stop = min(start + room, pieces)
            if stop < pieces and (fitting := bisect_right(heads, stop)) and heads[fitting - 1] > start:
                stop = heads[fitting - 1]
            yield start, stop
            start = stop

    def _read(self, windows: Sequence[_Window]) -> list[Any]:
        """For each window, a row of log-probabilities for each of its words or spans."""
        scores: list[Any] = [None] * len(windows)
        waiting = sorted(range(len(windows)), key=lambda at: len(windows[at].ids))
        while waiting:
            width = len(windows[waiting[-1]].ids)
            batch = [waiting.pop() for _ in range(min(max(_BATCH_PIECES // width, 1), len(waiting)))]
            ids, mask = np.full((len(batch), width), self.settings["pad"]), np.zeros((len(batch), width))
            words: list[int] = []
            spans = []
            for row, window in enumerate(windows[at] for at in batch):
                ids[row, : len(window.ids)], mask[row, : len(window.ids)] = window.ids, 1
                spans.append(self._candidates(window) + len(words))
                words += [row * width + position for position in window.positions]
            inputs = {"input_ids": ids, "attention_mask": mask, "words": np.array(words)}
            if "max_words" in self.settings:
                inputs["firsts"], inputs["lasts"] = np.concatenate(spans, axis=1)
            [output] = self.session.run(None, {name: values.astype(np.int64) for name, values in inputs.items()})
            for at, own in zip(batch, spans, strict=True):
                scores[at], output = output[: own.shape[1]], output[own.shape[1] :]
        return scores

    def _candidates(self, window: _Window) -> Any:
        """Two rows: the first and the last word of all that is scored. For a tagger that is each word alone."""
        words, longest = len(window.positions), self.settings.get("max_words", 1)
        firsts, more = np.nonzero(np.add.outer(np.arange(words), np.arange(min(longest, words))) < words)
        return np.stack([firsts, firsts + more])

    # From the model's output to mentions.

    def _from_tags(self, windows: Sequence[_Window], parts: Sequence[Any]) -> list[Found]:
        scores = np.concatenate(parts)
        chosen = _viterbi(scores, np.array(steps)) if (steps := self.settings["transitions"]) else scores.argmax(1)
        found: list[Found] = []
        for word in np.flatnonzero(chosen).tolist():
            role, _, kind = self.settings["tags"][chosen[word]].partition("-")
            score = float(np.exp(scores[word, chosen[word]]))
            if role == "I" and found and found[-1][1:3] == (word - 1, kind):
                found[-1] = (found[-1][0], word, kind, min(found[-1][3], score))
            else:
                found.append((word, word, kind, score))
        return found

    def _from_spans(self, windows: Sequence[_Window], parts: Sequence[Any]) -> list[Found]:
        found: list[Found] = []
        for number, (window, scores) in enumerate(zip(windows, parts, strict=True)):
            firsts, lasts = self._candidates(window) + window.first_word
            for row, kind in np.argwhere(scores[:, 1:] > np.log(self.settings["threshold"])).tolist():
                first, last = int(firsts[row]), int(lasts[row])
                # Of two windows that hold a span, the one that gives it more context judges it.
                near = windows[max(number - 1, 0) : number + 2]
                context = [min(first - w.first_word, w.first_word + len(w.positions) - 1 - last) for w in near]
                if near[context.index(max(context))] is window:
                    found.append((first, last, self.settings["types"][kind], float(np.exp(scores[row, kind + 1]))))
        kept: list[Found] = []
        covering: dict[int, list[Found]] = {}  # by word
        for span in sorted(found, key=lambda span: -span[3]):
            words = range(span[0], span[1] + 1)
            if not any(self._clash(span, other) for word in words for other in covering.get(word, ())):
                kept.append(span)
                for word in words:
                    covering.setdefault(word, []).append(span)
        return kept

    def _names(self, text: str, words: list[tuple[int, int]]) -> Iterator[tuple[int, int, str, float]]:
        """The longest matches with the training mentions, if the model keeps those."""
        names, tokens, at = self.settings.get("names"), [text[start:end].casefold() for start, end in words], 0
        while names and at < len(words):
            stops = range(min(at + self.longest_name, len(words)), at, -1)
            if stop := next((stop for stop in stops if " ".join(tokens[at:stop]) in names), None):
                yield words[at][0], words[stop - 1][1], names[" ".join(tokens[at:stop])], self.settings["name_score"]
            at = stop or at + 1

    def _clash(self, a: Found, b: Found) -> bool:
        """Of two spans that share a word."""
        is_nested = a[:2] != b[:2] and (a[0] - b[0]) * (a[1] - b[1]) <= 0
        return self.settings["overlaps"] == "flat" or (self.settings["overlaps"] == "nested" and not is_nested)


def _default_words(text: str) -> list[tuple[int, int]]:
    return [offsets for _, offsets in _WORDS.pre_tokenize_str(text)]


def _viterbi(scores: Any, transitions: Any) -> Any:
    """The best sequence of tags. Tag 0 precedes the text."""
    came_from, best = [], transitions[0] + scores[0]
    for word in scores[1:]:
        steps = best[:, None] + transitions
        came_from.append(steps.argmax(0))
        best = steps.max(0) + word
    path = [best.argmax()]
    for pointers in reversed(came_from):
        path.append(pointers[path[-1]])
    return np.array(path[::-1])


def _record(line: str) -> dict[str, Any]:
    """A line of input as its text and, if it has one, its id."""
    if not re.match(r'\s*\{\s*"', line):
        return {"text": line}
    given = {key.lower(): value for key, value in json.loads(line).items()}
    tokens = given.get("tokens")
    text = " ".join(map(str, tokens)) if "text" not in given and isinstance(tokens, list) else given.get("text")
    if not isinstance(text, str):
        raise ValueError('it has neither "text" nor "tokens"')
    return ({"id": given["id"]} if "id" in given else {}) | {"text": text}


if __name__ == "__main__":
    tagger = Tagger(int8="--int8" in sys.argv[1:])
    for number, line in enumerate(sys.stdin.buffer, 1):
        try:
            record = _record(line.decode("utf-8-sig").rstrip("\r\n"))
        except ValueError as error:
            print(f"stdin:{number}: neither UTF-8 text nor a JSON record: {error}", file=sys.stderr)
            sys.exit(2)
        print(json.dumps(record | {"spans": tagger.tag(record["text"])}), flush=True)
