"""Writing a corpus in another format, and finding out what that lost by reading it back."""

import json
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

from benchmark.contract.documents import Corpus, Document, EntityType, Span, quote_of
from benchmark.contract.errors import InputError, unknown
from benchmark.corpora.reading import Reading
from benchmark.corpora.sources import read_source
from benchmark.corpora.writers import WRITERS
from benchmark.files import drafting, require_new, write_whole


def convert_corpus(corpus: Corpus, format: str, out: str | Path) -> list[str]:
    """Writes a file, or a folder with a file for each split. Returns a line for each span that was not kept."""
    format, out = format.lower(), Path(out)
    if format not in WRITERS:
        raise unknown("format to write", format, WRITERS)
    require_new(out)
    writer = WRITERS[format]
    is_one_file = bool(out.suffix and writer.suffix)
    if is_one_file and len(corpus.splits) > 1:
        raise InputError(f"{out}: {corpus.name} has {len(corpus.splits)} splits, so name a folder")

    with drafting(out, "corpus" + out.suffix) as draft:
        try:
            return _write(corpus, format, draft, is_one_file)
        except InputError as error:
            raise InputError(f"{out}: nothing was written: {str(error).replace(str(draft), str(out))}") from error


def _write(corpus: Corpus, format: str, out: Path, is_one_file: bool) -> list[str]:
    writer, lost = WRITERS[format], []
    for split, documents in corpus.splits.items():
        is_whole = is_one_file or (split == "all" and not writer.suffix)
        target = out if is_whole else out / f"{split}{writer.suffix}"
        for name, content in writer.write(documents, corpus.types).items():
            write_whole(target / name, content)
        if format != "qa":
            [read_back] = read_source(
                str(target), Reading(format=format, offsets="code-points", copies="keep")
            ).values()
            lost += _lost_spans(documents, read_back)
    if not is_one_file and format != "qa":
        write_whole(out / "questions.toml", "".join(map(_question_line, corpus.types)))
    return lost


def _question_line(kind: EntityType) -> str:
    name, question, description = (json.dumps(text, ensure_ascii=False) for text in astuple(kind))
    both = f"{{ question = {question}, description = {description} }}"
    return f"{name} = {both if kind.description else question}\n"


def _lost_spans(documents: Sequence[Document], read_back: Sequence[Document]) -> list[str]:
    # Formats of tokens keep neither white space nor documents that hold nothing else.
    before, after = ([document for document in side if document.text.strip()] for side in (documents, read_back))
    if len(before) != len(after):
        return [
            f"the format holds {len(after):,} documents where there were {len(before):,}, so no span can be matched"
        ]
    lost = []
    for original, copy in zip(before, after, strict=True):
        kept = set(_without_white_space(copy))
        for span, compact in zip(original.spans, _without_white_space(original), strict=True):
            if compact not in kept:
                quote = quote_of(original, span)
                lost.append(
                    f"{original.id} [{span.start}, {span.end}) {span.type} {quote!r}: {_reason(original, span)}"
                )
    return lost


def _without_white_space(document: Document) -> list[Span]:
    if not document.spans:
        return []
    blanks = [match.start() for match in re.finditer(r"\s", document.text)]
    return [
        Span(span.start - bisect_left(blanks, span.start), span.end - bisect_left(blanks, span.end), span.type)
        for span in document.spans
    ]


def _reason(document: Document, span: Span) -> str:
    if span.start not in document.words.starts or span.end not in document.words.ends:
        return "inside a word"
    if any(other != span and other.overlaps(span) for other in document.spans):
        return "nested"
    return "the format cannot hold this name"
