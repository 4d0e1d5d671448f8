"""What the taggers without a neural network share: words in, BIO tags out."""

import json
import re
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path

from benchmark import Backend, Document, Span, System, Task, Timing, all_tags, spans_to_tags, tags_to_spans
from systems.timing import time_fit_and_predict


class SequenceTagger(System):
    """Tags are numbers here, and 0 is O."""

    source = "Zamai 2023, 2.1.2"
    backend = Backend()
    reads_questions = False
    nested = "never"
    whole_words = True

    @abstractmethod
    def learn(self, texts: Sequence[list[str]], tags: Sequence[list[int]], seed: int) -> None: ...

    @abstractmethod
    def tag(self, words: list[str]) -> Sequence[int]:
        """Gets at least one word."""

    def confidence(self, tags: Sequence[int]) -> Sequence[float] | None:
        """In each of the tags that `tag` has just returned, if it can tell."""
        return None

    def fit(self, task: Task) -> None:
        self.tags = all_tags(kind.name for kind in task.types)
        number = {tag: index for index, tag in enumerate(self.tags)}
        documents = [document for document in task.train if document.words]
        tags = [[number[tag] for tag in spans_to_tags(d.spans, d.words.starts, d.words.ends)] for d in documents]
        self.learn([document.tokens for document in documents], tags, task.seed)

    def time_work(self, task: Task, test: Sequence[Document]) -> Timing:
        return time_fit_and_predict(self, task, test)

    def save(self, folder: Path) -> None:
        (folder / "tags.json").write_text(json.dumps(self.tags))

    def load(self, folder: Path) -> None:
        self.tags = json.loads((folder / "tags.json").read_text())

    def predict(self, documents: Sequence[Document]) -> list[list[Span]]:
        return [self._spans(document) if document.words else [] for document in documents]

    def _spans(self, document: Document) -> list[Span]:
        tags, words = self.tag(document.tokens), document.words
        return tags_to_spans([self.tags[tag] for tag in tags], words.starts, words.ends, self.confidence(tags))


def word_shape(word: str) -> str:
    """`McKay-42` becomes `XxXx-d`."""
    shape = "".join("X" if c.isupper() else "x" if c.isalpha() else "d" if c.isdigit() else c for c in word)
    return re.sub(r"(.)\1+", r"\1", shape)
