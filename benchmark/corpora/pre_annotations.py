"""A model's predictions as tasks for an annotation tool, so that the next round of labelling starts from them."""

import json
from collections.abc import Mapping, Sequence

from benchmark.corpora.writers import doccano_record, label_studio_task, prodigy_record
from benchmark.documents import Document
from benchmark.errors import unknown
from benchmark.files import as_json_lines

Notes = Mapping[str, str]  # for the annotator, by document


def certainty(document: Document) -> float | None:
    """The score of its least certain span. A model says nothing about the mentions that it has missed."""
    return min((span.score for span in document.spans if span.score is not None), default=None)


def least_certain_first(documents: Sequence[Document]) -> list[Document]:
    """Those without a score come last, in their own order."""
    return sorted(documents, key=lambda document: (certainty(document) is None, certainty(document) or 0))


def _label_studio(documents: Sequence[Document], notes: Notes) -> str:
    tasks = []
    for document in documents:
        task = label_studio_task(document)
        score = {} if certainty(document) is None else {"score": certainty(document)}
        task["predictions"] = [task.pop("annotations")[0] | {"model_version": "nerbench"} | score]
        task["data"] |= _note(document, notes)
        tasks.append(task)
    return json.dumps(tasks, indent=1) + "\n"


def _doccano(documents: Sequence[Document], notes: Notes) -> str:
    return as_json_lines(doccano_record(document) | _note(document, notes) for document in documents)


def _prodigy(documents: Sequence[Document], notes: Notes) -> str:
    records = []
    for document in documents:
        records.append(prodigy_record(document) | ({"meta": note} if (note := _note(document, notes)) else {}))
        del records[-1]["answer"]  # nobody has accepted it yet
    return as_json_lines(records)


def _note(document: Document, notes: Notes) -> dict[str, str]:
    return {"note": notes[document.id]} if document.id in notes else {}


_WRITERS = {"label-studio": _label_studio, "doccano": _doccano, "prodigy": _prodigy}
TOOLS = tuple(_WRITERS)


def require_tool(tool: str) -> None:
    if tool.lower() not in TOOLS:
        raise unknown("tool for --to", tool, TOOLS)


def pre_annotations(tool: str, documents: Sequence[Document], notes: Notes | None = None) -> str:
    return _WRITERS[tool.lower()](documents, notes or {})
