"""How each string that is a mention somewhere is labelled in all its uses."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from benchmark.documents import Document, Span, quote_of

UNLABELLED = ""


class StringUses:
    """Letter case is ignored. A use that overlaps another mention says nothing, and is not counted."""

    def __init__(self, documents: Sequence[Document]) -> None:
        strings = {string_of(document, span) for document in documents for span in document.spans}
        self._beginnings = {string[:end] for string in strings for end in range(1, len(string) + 1)}
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)  # by string, then by type
        self.unlabelled: list[list[Span]] = []  # for each document
        for document in documents:
            self.unlabelled.append(list(self._unlabelled(document, strings)))
            for span in (*document.spans, *self.unlabelled[-1]):
                self.counts[string_of(document, span)][span.type] += 1

    def _unlabelled(self, document: Document, strings: set[str]) -> Iterator[Span]:
        words, labelled = document.words, bytearray(len(document.text))
        for span in document.spans:
            labelled[span.start : span.end] = b"\1" * (span.end - span.start)
        for first, start in enumerate(words.starts):
            for last in range(first, len(words)):
                string = string_of(document, span := Span(start, words.ends[last], UNLABELLED))
                if string not in self._beginnings or any(labelled[start : span.end]):
                    break
                if string in strings:
                    yield span


def string_of(document: Document, span: Span) -> str:
    return " ".join(quote_of(document, span).casefold().split())
