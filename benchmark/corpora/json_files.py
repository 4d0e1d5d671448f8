"""JSON Lines, and JSON arrays such as Label Studio's exports."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from benchmark.corpora.label_studio import is_label_studio, read_tasks
from benchmark.corpora.omissions import note_omission
from benchmark.corpora.records import TAG_FIELDS, record_to_document, with_predictions
from benchmark.corpora.settings import Reading
from benchmark.documents import Document
from benchmark.errors import InputError
from benchmark.files import open_text
from benchmark.tags import StrictScheme

Located = tuple[str, dict[str, Any]]  # a record and its place


def parse_object(line: str, origin: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        place = f" at column {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{origin}: not JSON{place}; each line must be one object") from error
    if not isinstance(record, dict):
        raise InputError(f"{origin}: each line must be one JSON object")
    return record


def json_lines(path: Path, encoding: str | None = None) -> Iterator[Located]:
    with open_text(path, encoding) as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                yield f"{path}:{number}", parse_object(line, f"{path}:{number}")


def read_json_lines(path: Path, reading: Reading, texts: Mapping[str, str] | None = None) -> list[Document]:
    """`texts` supplies, by id, the text that a file of predictions may leave out."""
    return _documents(json_lines(path, reading.encoding), path, reading, texts or {})


def read_json_array(path: Path, reading: Reading, texts: Mapping[str, str] | None = None) -> list[Document]:
    with open_text(path, reading.encoding) as file:
        content = file.read()
    try:
        items = json.loads(content)
    except (ValueError, RecursionError) as error:
        place = f":{error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{path}{place}: not valid JSON") from error
    items = [items] if isinstance(items, dict) else items
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InputError(f"{path}: expected a JSON list of objects")
    located = [(f"{path}, item {number}", item) for number, item in enumerate(items, 1)]
    if reading.format == "label-studio" or any(map(is_label_studio, items)):
        return read_tasks(located, path, reading)
    return _documents(located, path, reading, texts or {})


def _documents(records: Iterable[Located], path: Path, reading: Reading, texts: Mapping[str, str]) -> list[Document]:
    documents = []
    refused = 0
    scheme = None
    if reading.strict:  # one sentence does not show its file's scheme
        records = list(records)
        read = (with_predictions(record) if reading.predictions else record for _, record in records)
        tags: Iterable[list[object]] = (
            next((record[name] for name in TAG_FIELDS if isinstance(record.get(name), list)), []) for record in read
        )
        scheme = StrictScheme.of({tag for found in tags for tag in found if isinstance(tag, str)})
    for number, (origin, record) in enumerate(records, 1):
        if record.get("answer") in ("reject", "ignore"):
            refused += 1
            continue
        if "text" not in record and str(record.get("id")) in texts:
            record["text"] = texts[str(record["id"])]
        documents.append(record_to_document(record, f"{path.stem}-{number}", origin, reading, scheme=scheme))
    if refused:
        note_omission(path, f"left out {refused} texts that were rejected or ignored in Prodigy")
    return documents
