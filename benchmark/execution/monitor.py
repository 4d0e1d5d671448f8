"""What the harness does with what a system tells it, and the checked call to `predict`."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from copy import deepcopy
from typing import Any

from benchmark.documents import Document, Span
from benchmark.errors import ContractError
from benchmark.metrics.spans import Scores, score_spans
from benchmark.metrics.squad import score_squad
from benchmark.planning.plan import Probe
from benchmark.system import AnswersQuestions, Monitor, System, Task, TypesSpans


def predict_checked(system: System, blind: Sequence[Document], types: Collection[str]) -> list[list[Span]]:
    """Each document's spans in order and without repeats."""
    predicted = system.predict(tuple(blind))  # a list sorted in place would be scored against the wrong documents
    if not isinstance(predicted, Sequence) or len(predicted) != len(blind):
        got = f"{len(predicted)} lists" if isinstance(predicted, Sequence) else type(predicted).__name__
        raise ContractError(f"predict must return one list for each of {len(blind)} documents, not {got}")
    checked = []
    for document, spans in zip(blind, predicted, strict=True):
        if not isinstance(spans, Collection) or not all(isinstance(span, Span) for span in spans):
            raise ContractError(f"document {document.id}: expected a list of Span, but got {spans!r:.80}")
        for span in spans:
            if not 0 <= span.start < span.end <= len(document.text):
                raise ContractError(
                    f"document {document.id}: span [{span.start}, {span.end}) is empty "
                    f"or outside its {len(document.text)} characters"
                )
            if span.type not in types:
                raise ContractError(f"document {document.id}: the type {span.type!r} is not in the task")
        checked.append(sorted(set(spans)))
    return checked


def type_gold_spans(system: TypesSpans, documents: Sequence[Document], types: Collection[str]) -> list[list[str]]:
    """The system's type for each gold span, of which it sees only the offsets."""
    offsets = [[(span.start, span.end) for span in document.spans] for document in documents]
    typed = [list(names) for names in system.type_spans([d.without_spans() for d in documents], offsets)]
    if list(map(len, typed)) != list(map(len, offsets)) or any(name not in types for of in typed for name in of):
        raise ContractError("type_spans must return one of the task's types for each span that it is given")
    return typed


class RunMonitor(Monitor):
    """Collects one fit's history, counters and timings."""

    def __init__(self, task: Task, probe: Probe | None, show: Callable[[str, int, int], None]) -> None:
        self.history: list[dict[str, float]] = []
        self.counters: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self.notes: list[str] = []
        self._phase = "train"
        self._opened: dict[str, float] = {}  # when each phase now under way began
        self._show = show
        self._types = {kind.name for kind in task.types}
        self._validation = task.validation or (probe.validation if probe else ())
        self._blind = [document.without_spans() for document in self._validation]
        # Equal steps leave nothing to choose, and without mentions every model scores 0.
        self._may_choose = task.step_limit is None and any(document.spans for document in task.validation)
        self._probe = probe
        self._asked = [(q.question, Document(q.id, q.context)) for q in probe.questions] if probe else []

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        outer, self._phase = self._phase, name
        self._opened[name] = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[name] += time.perf_counter() - self._opened.pop(name)
            self._phase = outer

    def validating(self) -> AbstractContextManager[None]:
        return self.phase("validation")

    def progress(self, done: int, total: int) -> None:
        if self._phase in ("train", "predict"):
            self._show(self._phase, done, total)

    def record(self, step: int, **values: float) -> None:
        self.history.append({"step": step} | {name: float(value) for name, value in values.items()})

    def count(self, name: str, amount: int = 1) -> None:
        self.counters[self._phase][name] += int(amount)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def snapshot(self) -> dict[str, Any]:
        told = deepcopy({"history": self.history, "counters": self.counters, "notes": self.notes})
        return told | {"seconds": self._seconds_so_far()}

    def restore(self, snapshot: Mapping[str, Any]) -> None:
        self.history, self.notes = list(snapshot["history"]), list(snapshot["notes"])
        self.counters = defaultdict(Counter, {name: Counter(counts) for name, counts in snapshot["counters"].items()})
        self.seconds = defaultdict(float, snapshot["seconds"])
        self._opened = dict.fromkeys(self._opened, time.perf_counter())

    def begin(self, system: System) -> None:
        if self._probe:
            self.evaluate(system, 0)

    def evaluate(self, system: System, step: int) -> float | None:
        if not (self._may_choose or self._probe):
            return None
        seconds = self._seconds_so_far()
        spent = seconds.get("train", 0) - seconds.get("validation", 0)
        scores = self.score_validation(system)
        self.record(
            step, seconds=spent, macro_f1=scores.macro.f1, micro_f1=scores.micro.f1, **self._score_squad(system)
        )
        return scores.macro.f1 if self._may_choose else None

    def score_validation(self, system: System) -> Scores:
        with self.validating():
            predicted = predict_checked(system, self._blind, self._types)
        return score_spans([document.spans for document in self._validation], predicted)

    def _seconds_so_far(self) -> dict[str, float]:
        now = time.perf_counter()
        return self.seconds | {name: self.seconds[name] + now - opened for name, opened in self._opened.items()}

    def _score_squad(self, system: System) -> dict[str, float]:
        if not self._probe:
            return {}
        assert isinstance(system, AnswersQuestions)
        with self.validating():
            answers = system.answer(self._asked)
        scores = score_squad([question.answers for question in self._probe.questions], answers)
        return {f"squad_{name}": value for name, value in scores.items()}
