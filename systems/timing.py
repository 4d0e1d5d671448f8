"""Timing work on a sample of the documents, to tell how long all of them would take."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from benchmark import Document, System, Task, Timing

Documents = Sequence[Document]

_FIRST_CHARACTERS = 200


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def characters(documents: Documents) -> int:
    return sum(len(document.text) for document in documents)


def time_on_samples(
    work: Callable[[Documents], object],
    documents: Documents,
    enough_seconds: float,
    size: Callable[[Documents], float] = characters,
    may_compile: bool = True,
) -> float:
    """Tries larger samples until one takes long enough to trust. The time is taken to grow as `size` does."""
    if not documents:
        return 0.0
    shuffled, wanted = random.Random(0).sample(documents, len(documents)), float(_FIRST_CHARACTERS)

    def once() -> float:
        return timed(partial(work, _first(shuffled, round(wanted))))

    while True:
        seconds, is_whole = once(), wanted >= characters(documents)
        if (is_whole and seconds < 1) or (may_compile and seconds >= enough_seconds):
            seconds = min(seconds, once())  # the first time may have paid for imports, or for compiling a new shape
        if is_whole:
            return seconds
        if seconds >= enough_seconds and (measured := size(_first(shuffled, round(wanted)))):
            return seconds * size(documents) / measured
        wanted *= min(max(1.5 * enough_seconds / max(seconds, 1e-6), 2), 6)


def _first(documents: Documents, wanted: int) -> list[Document]:
    """That many characters, in copies, so that nothing about them is cached. The last document may be cut short."""
    sample: list[Document] = []
    for document in documents:
        if len(document.text) > wanted:
            inside = [span for span in document.spans if span.end <= wanted]
            return [*sample, Document("cut", document.text[:wanted], inside)]
        sample.append(replace(document, id="copy"))
        wanted -= len(document.text)
    return sample


def time_fit_and_predict(system: System, task: Task, test: Documents) -> Timing:
    """For a system whose training takes as much longer as it has more text."""
    # The sample is large, since a word can cost twice as much once the features outgrow the processor's cache.
    fit = time_on_samples(
        lambda sample: system.fit(replace(task, train=sample)), task.train, enough_seconds=6, may_compile=False
    )
    return Timing(fit, time_on_samples(system.predict, test, enough_seconds=0.2))
