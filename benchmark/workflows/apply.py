"""`data --apply`: a copy of the data with the fixes that were accepted on the page of an audit."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from benchmark.contract.documents import Corpus, Document, with_spans
from benchmark.contract.errors import InputError
from benchmark.contract.helpers import count_overlapping
from benchmark.corpora.convert import convert_corpus
from benchmark.corpora.correcting import corrected
from benchmark.corpora.loading import load_corpus, local_path
from benchmark.corpora.reading import CorpusFile, Reading, saying_nothing
from benchmark.corpora.sources import format_of, read_file
from benchmark.corpora.tags import tag_names_for
from benchmark.files import decoding, drafting, require_new
from benchmark.lists import grouped
from benchmark.ownership import users_files
from benchmark.store.decisions import Decision, read_decisions, remember_rejected, text_key
from benchmark.wording import plural

log = logging.getLogger("nerbench")


def apply_decisions(
    data: str | Path, decisions: str | Path, out: str | Path, to: str | None = None, reading: Reading | None = None
) -> int:
    """Writes a copy in the data's own format, or in the format `to`. Returns how many fixes were made."""
    reading, out, decided = reading or Reading(), Path(out), read_decisions(Path(decisions))
    require_new(out)
    corpus = load_corpus(data, reading=reading)
    accepted = [own for own in decided if own.is_accepted]
    by_text, made = grouped(accepted, lambda own: own.text), set[str]()
    types, may_overlap = {kind.name for kind in corpus.types}, any(count_overlapping(d.spans) for d in corpus.documents)
    splits = {
        name: [_fixed(d, by_text.get(text_key(d.text), ()), may_overlap, made) for d in own]
        for name, own in corpus.splits.items()
    }
    if decided and {own.text for own in decided}.isdisjoint(text_key(d.text) for d in corpus.documents):
        raise InputError(f"{decisions}: none of its texts is in {data}; give the data that was audited")
    if unknown := [own.add.type for own in accepted if own.add and own.add.type not in types]:
        raise InputError(f"{decisions}: {data} has no type {unknown[0]}; audit it without --rename")
    fixed = replace(corpus, splits=splits)
    if to:
        for lost in convert_corpus(fixed, to, out):
            log.warning(f"{to} could not hold {lost}")
    else:
        _write_copy(local_path(str(data)), corpus, fixed, out, reading)
    remember_rejected(decided)
    if stale := len({own.key for own in accepted} - made):
        log.warning(f"{plural(stale, 'accepted change')} no longer fit their labels or texts, and were not made")
    log.info(f"Wrote {out}, with {plural(len(made), 'change')}. No audit lists the rejected ones again.")
    return len(made)


def _fixed(document: Document, decisions: Sequence[Decision], may_overlap: bool, made: set[str]) -> Document:
    """A fix needs the labels that it was proposed for."""
    for own in decisions:
        is_inside = not own.add or 0 <= own.add.start < own.add.end <= len(document.text)
        spans = {*document.spans, *filter(None, [own.add])} - set(own.remove)
        is_free = may_overlap or not count_overlapping(spans)
        if is_inside and is_free and set(own.remove) <= set(document.spans) and own.add not in document.spans:
            document = with_spans(document, spans)
            made.add(own.key)
    return document


def _write_copy(source: Path, before: Corpus, after: Corpus, out: Path, reading: Reading) -> None:
    pairs = [(old, new) for old, new in zip(before.documents, after.documents, strict=True) if old.spans != new.spans]
    right = {(old.text, old.spans): new for old, new in pairs}
    # A text with several records has the labels of none of them, and each gets all its right ones.
    by_text = {old.text: new for old, new in pairs}
    untouched = {(d.text, d.spans) for d in before.documents} - right.keys()
    with _draft_of(source, out) as draft:
        try:
            for path in _data_files(source, before):
                file = CorpusFile(path, reading, tag_names_for(path, reading), is_alone=source.is_file())
                with saying_nothing():
                    in_full = replace(reading, keeps_records=True)
                    documents = read_file(path, in_full, file.tag_names, is_alone=file.is_alone)
                wanted = (d for d in documents if d.text in by_text and (d.text, d.spans) not in untouched)
                if changes := [(d, with_spans(d, right.get((d.text, d.spans), by_text[d.text]).spans)) for d in wanted]:
                    with decoding(path, reading.encoding):
                        content = path.read_bytes().decode(reading.encoding)
                    copy = draft / path.relative_to(source) if source.is_dir() else draft
                    copy.write_bytes(corrected(file, format_of(file), content, changes).encode(reading.encoding))
            with saying_nothing():
                found = load_corpus(draft, reading=reading).documents
            if wrong := [own for own, read in zip(after.documents, found, strict=True) if own.spans != read.spans]:
                raise InputError(f"{wrong[0].origin}: this layout cannot be corrected in place")
        except (InputError, ValueError, LookupError) as error:
            why = error if isinstance(error, InputError) else f"{source}: this layout cannot be corrected in place"
            raise InputError(
                f"{why}, so nothing was written; add --to jsonl for a corrected copy in that format"
            ) from error


def _data_files(source: Path, corpus: Corpus) -> list[Path]:
    """Those that documents came from, and any others of their kind, which may hold further records of them."""
    if source.is_file():
        return [source]
    files = users_files(source)
    origins = {
        document.origin.partition(", ")[0].rstrip("0123456789").removesuffix(":") for document in corpus.documents
    }
    read = [path for path in files if str(path) in origins]
    return [path for path in files if path in read or (path.suffix in {".jsonl"} & {own.suffix for own in read})]


@contextmanager
def _draft_of(source: Path, out: Path) -> Iterator[Path]:
    """A plain copy, which takes its place once the block has ended well."""
    with drafting(out, source.name) as draft:
        for path in users_files(source) if source.is_dir() else [source]:
            copy = draft / path.relative_to(source) if source.is_dir() else draft
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
        yield draft
