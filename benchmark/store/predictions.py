"""A finished run's predictions, and everything that is computed from them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from benchmark.corpora.records import span_to_json, words_to_json
from benchmark.documents import Document, Span
from benchmark.files import as_json_lines
from benchmark.metrics.mistakes import Analysis, Tested, analyse
from benchmark.metrics.spans import Score, Scores, score_spans, untyped
from benchmark.store.record import Record


class Result(ABC):
    record: Record

    @abstractmethod
    def tested(self) -> Iterator[Tested]:
        """Not kept in memory, since a folder may hold hundreds of runs on long texts."""

    @cached_property
    def spans(self) -> tuple[list[Sequence[Span]], list[Sequence[Span]]]:
        """The gold and the predicted spans of each test document."""
        pairs = [(document.gold, document.predicted) for document in self.tested()]
        return [gold for gold, _ in pairs], [predicted for _, predicted in pairs]

    @cached_property
    def scores(self) -> Scores:
        return score_spans(*self.spans)

    @cached_property
    def untyped_score(self) -> Score:
        """Of the boundaries alone."""
        return score_spans(*([untyped(spans) for spans in side] for side in self.spans)).micro

    @cached_property
    def analysis(self) -> Analysis:
        return analyse(self.tested())

    @cached_property
    def typing_accuracy(self) -> float | None:
        """On gold spans, for a system that can type given spans."""
        return None


class NewResult(Result):
    """One that is not yet stored."""

    def __init__(
        self,
        record: Record,
        test: Sequence[Document],
        predicted: Sequence[Sequence[Span]],
        train: Iterable[Document] | None,
        typed_gold: Sequence[Sequence[str]] | None = None,
    ) -> None:
        self.record, self.test, self.predicted, self.typed_gold = record, test, predicted, typed_gold
        self.known = None if train is None else {d.text[s.start : s.end] for d in train for s in d.spans}

    def tested(self) -> Iterator[Tested]:
        for d, predicted in zip(self.test, self.predicted, strict=True):
            seen = None if self.known is None else [d.text[s.start : s.end] in self.known for s in d.spans]
            yield Tested(d.id, d.text, d.spans, predicted, seen)

    def files(self) -> dict[str, str]:
        predictions = (
            {"id": t.id, "text": t.text, **words_to_json(document, in_full=False)}
            | {"gold": list(map(span_to_json, t.gold)), "seen": t.seen, "spans": list(map(span_to_json, t.predicted))}
            for document, t in zip(self.test, self.tested(), strict=True)
        )
        files = {"predictions.jsonl": as_json_lines(predictions), "run.json": self.record.model_dump_json(indent=1)}
        if self.typed_gold is not None:
            files["typed_gold.jsonl"] = as_json_lines(
                {"id": d.id, "spans": [span_to_json(s) | {"given": t} for s, t in zip(d.spans, typed, strict=True)]}
                for d, typed in zip(self.test, self.typed_gold, strict=True)
            )
        return files
