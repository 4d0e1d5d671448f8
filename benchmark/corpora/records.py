"""Documents from JSON-like records: the native form, doccano's, Prodigy's, and `tokens` with tags."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, StringConstraints, model_validator

from benchmark.corpora.groups import group_of, in_group
from benchmark.corpora.offsets import Claim, place_claims
from benchmark.corpora.settings import Reading
from benchmark.documents import Document, Span
from benchmark.errors import InputError, first_line
from benchmark.tags import StrictScheme, read_tags

TAG_FIELDS = (
    "ner_tags",
    "ner",
    "bio_tags",
    "iob_tags",
    "labels",
    "tags",
)  # `tags` last, as it may hold parts of speech
SPAN_FIELDS = ("spans", "entities", "label", "labels")

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Text = Annotated[str, StringConstraints(min_length=0)]  # any constraint makes pydantic refuse lone surrogates


class _SpanRecord(BaseModel):
    start: int = Field(validation_alias=AliasChoices("start", "start_offset"))
    end: int = Field(validation_alias=AliasChoices("end", "end_offset"))
    type: Name = Field(validation_alias=AliasChoices("type", "label"))
    score: float | None = Field(None, allow_inf_nan=False)
    text: str | None = None
    answer: str | None = None  # Prodigy may reject a single span

    @model_validator(mode="before")
    @classmethod
    def _from_triple(cls, value: object) -> object:
        return dict(zip(("start", "end", "type"), value, strict=False)) if isinstance(value, list) else value


class _TextRecord(BaseModel):
    text: Text = Field(validation_alias=AliasChoices("text", "data"))
    spans: list[_SpanRecord] = Field([], validation_alias=AliasChoices(*SPAN_FIELDS))
    words: list[tuple[int, int]] | Literal["spaces"] | None = None


class _TokenRecord(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    tokens: list[Text]
    tags: list[int | Name] | None = Field(None, validation_alias=AliasChoices(*TAG_FIELDS))


def record_to_document(
    record: Mapping[str, Any],
    default_id: str,
    origin: str,
    reading: Reading,
    tag_names: Sequence[str] = (),
    needs_labels: bool = True,
    scheme: StrictScheme | None = None,
) -> Document:
    record = {key.lower(): value for key, value in record.items()}
    id = str(next((record[key] for key in ("id", "document_id") if record.get(key) is not None), default_id))
    id = id.encode(errors="replace").decode()
    group = group_of(record, reading)
    if reading.predictions:
        record = with_predictions(record)
    if any(record.get(name) for name in SPAN_FIELDS):  # an empty field must not hide a filled one
        record = {key: value for key, value in record.items() if value or key not in SPAN_FIELDS}
    if not needs_labels and "text" in record:
        record.pop("tokens", None)
    tokens = record.get("tokens")
    has_plain_tokens = isinstance(tokens, list) and not any(isinstance(token, dict) for token in tokens[:1])
    # Prodigy leaves out `spans` where an accepted text has none.
    is_labelled = record.keys() & {*SPAN_FIELDS, "answer"} or not needs_labels
    try:
        if has_plain_tokens and "spans" not in record and (record.keys() & set(TAG_FIELDS) or "text" not in record):
            tagged = _TokenRecord.model_validate(record)
            return in_group(_from_tags(tagged, id, origin, reading, tag_names, needs_labels, scheme), group)
        if has_plain_tokens and record.get("entities") and "spans" not in record:
            raise ValueError("'entities' beside 'tokens' may count tokens or characters; give characters in 'spans'")
        if is_labelled:
            return in_group(_from_spans(_TextRecord.model_validate(record), id, origin, reading), group)
    except ValueError as error:
        raise InputError(f"{origin}: {first_line(error)}") from error
    found = ", ".join(map(ascii, record))
    raise InputError(f"{origin}: expected 'text' with 'spans', or 'tokens' with 'ner_tags', but found {found}")


def with_predictions(record: dict[str, Any]) -> dict[str, Any]:
    """A field like `pred_tags` replaces the gold one beside it, which would score 100."""
    named = (value for key, value in record.items() if "pred" in key and not re.search("score|prob|conf|logit", key))
    found = next((value for value in named if isinstance(value, list | str)), None)
    if found is None:
        return record
    found = found.split() if isinstance(found, str) else found
    rest = {key: value for key, value in record.items() if key not in (*TAG_FIELDS, *SPAN_FIELDS)}
    are_tags = not isinstance(found[0], dict | list) if found else "text" not in record
    return rest | {"ner_tags" if are_tags else "spans": found}


def _from_spans(record: _TextRecord, id: str, origin: str, reading: Reading) -> Document:
    words = _between_spaces(record.text) if record.words == "spaces" else record.words
    edges = [0, *(edge for word in words or () for edge in word), len(record.text)]
    if edges != sorted(edges):
        raise ValueError("'words' must be [start, end] pairs in order, inside the text")
    spans = [span for span in record.spans if span.answer != "reject"]
    claims = [Claim(Span(span.start, span.end, span.type, span.score), origin, span.text) for span in spans]
    document = Document(id, record.text, (), words or None, origin)
    if reading.predictions and reading.offsets:  # the option may have been needed for the gold file alone
        with contextlib.suppress(InputError):
            return place_claims(document, claims, None)
    return place_claims(document, claims, reading.offsets)


def _from_tags(
    record: _TokenRecord,
    id: str,
    origin: str,
    reading: Reading,
    names: Sequence[str],
    needs_labels: bool,
    scheme: StrictScheme | None,
) -> Document:
    if not needs_labels:
        return Document.from_sentences(id, [record.tokens], origin=origin)
    if record.tags is None or len(record.tokens) != len(record.tags):
        raise ValueError(f"{len(record.tokens)} tokens but {len(record.tags or ())} tags in 'ner_tags' or 'labels'")
    for tag in set(record.tags):
        if not 0 <= tag < len(names) if isinstance(tag, int) else tag.replace(".", "").isdecimal():
            raise ValueError(f"the integer tag {tag} has no name; store tags as strings or as a ClassLabel")
    tags = [names[tag] if isinstance(tag, int) else tag for tag in record.tags]
    return read_tags(id, [(record.tokens, tags)], scheme or StrictScheme.of(names or set(tags)), reading.strict, origin)


def _between_spaces(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in re.finditer(r"[^ \n]+", text)]


def words_to_json(document: Document, in_full: bool = True) -> dict[str, Any]:
    """The `words` field, if the default words will not do. Without `in_full`, only its short form."""
    if document.words == Document("", document.text).words:
        return {}
    if list(document.words) == _between_spaces(document.text):
        return {"words": "spaces"}
    return {"words": list(document.words)} if in_full else {}


def span_to_json(span: Span) -> dict[str, Any]:
    record: dict[str, Any] = {"start": span.start, "end": span.end, "type": span.type}
    return record if span.score is None else record | {"score": round(float(span.score), 6)}
