"""A model's predictions as tasks for an annotation tool, so that the next round of labelling starts from them."""

import json
from collections.abc import Callable, Sequence

from benchmark.corpora.writers import doccano_record, label_studio_task, prodigy_record
from benchmark.documents import Document
from benchmark.files import as_json_lines


def certainty(document: Document) -> float | None:
    """The score of its least certain span. A model says nothing about the mentions that it has missed."""
    return min((span.score for span in document.spans if span.score is not None), default=None)


def least_certain_first(documents: Sequence[Document]) -> list[Document]:
    """Those without a score come last, in their own order."""
    return sorted(documents, key=lambda document: (certainty(document) is None, certainty(document) or 0))


def _label_studio(documents: Sequence[Document]) -> str:
    tasks = []
    for document in documents:
        task = label_studio_task(document)
        score = {} if certainty(document) is None else {"score": certainty(document)}
        task["predictions"] = [task.pop("annotations")[0] | {"model_version": "nerbench"} | score]
        tasks.append(task)
    return json.dumps(tasks, indent=1) + "\n"


def _prodigy(documents: Sequence[Document]) -> str:
    # Without an answer, as nobody has accepted them yet.
    records = ({key: value for key, value in prodigy_record(d).items() if key != "answer"} for d in documents)
    return as_json_lines(records)


PRE_ANNOTATIONS: dict[str, Callable[[Sequence[Document]], str]] = {
    "label-studio": _label_studio,
    "doccano": lambda documents: as_json_lines(map(doccano_record, documents)),
    "prodigy": _prodigy,
}
