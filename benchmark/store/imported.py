"""Prediction files that other tools made. They become runs, so that they get the same tables."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchmark.corpora.loading import load_corpus, source_name
from benchmark.corpora.predictions import read_gold, read_predictions
from benchmark.corpora.settings import Reading
from benchmark.documents import EntityType, Size
from benchmark.hashing import hash_documents, hash_value
from benchmark.metrics.spans import Scores
from benchmark.protocols.facts import DataFacts
from benchmark.store.data_versions import data_version
from benchmark.store.folder import Store
from benchmark.store.predictions import UnsavedRun
from benchmark.store.record import OUTSIDE, CorpusRecord, Identity, Record, now
from benchmark.store.stored import StoredRun


def score_files(
    gold: str | Path, predictions: Sequence[str | Path], reading: Reading | None = None
) -> dict[str, Scores]:
    """Scores each prediction file against a gold file, or against a corpus's test split."""
    return {run.record.name: run.scores for run in import_predictions(gold, predictions, reading)}


def import_predictions(
    gold: str | Path,
    predictions: Sequence[str | Path],
    reading: Reading | None = None,
    train: str | Path | None = None,
) -> list[UnsavedRun]:
    """`train` tells seen mentions from unseen; by default it is the gold corpus's training split, if any."""
    reading = reading or Reading()
    corpus, test = read_gold(gold, reading)
    training = corpus.splits.get("train") if "test" in corpus.splits else None
    if train:
        other = load_corpus(train, reading=replace(reading, format=None, strict=False))
        training = other.splits.get("train") or other.documents
    size, test_set = Size.of(test), hash_value([hash_documents(test)])
    version = data_version([source_name(gold), reading.strict, reading.tag_column, reading.token_column], [test])
    facts = DataFacts.of(test, group=reading.group or "")
    paths = list(dict.fromkeys(map(str, predictions)))
    names = [Path(path).name for path in paths]
    results = []
    for path, name in zip(paths, names, strict=True):
        predicted = read_predictions(Path(path), test, reading)
        asked = {kind.name: kind.question for kind in corpus.types}
        types = sorted({*size.mentions, *(span.type for spans in predicted for span in spans)})
        identity = Identity(
            system=name if names.count(name) == 1 else path,
            version=1,
            plugin_hash=hash_value([[(s.start, s.end, s.type) for s in spans] for spans in predicted]),
            options={"strict": reading.strict},
            types=types,
            test_set=test_set,
            training_set="",
            fold=1,
            seed=1,
        )
        described = CorpusRecord(
            name=corpus.name,
            note=corpus.note,
            types=[EntityType(kind, asked.get(kind, "")) for kind in types],
            splits={"test": size},
            permutations=[],
            limits={},
        )
        sizes = {"train": Size.of([]), "validation": Size.of([]), "test": size}
        record = Record(
            identity=identity,
            name=path,
            recipe=OUTSIDE,
            corpus=described,
            data_version=version,
            sizes=sizes,
            facts=facts,
            finished=now(),
            notes=["read in strict mode"] if reading.strict else [],
        )
        results.append(UnsavedRun(record, test, predicted, training))
    return results


def store_imported(runs: Sequence[UnsavedRun], store: Store) -> None:
    store.require_writable()
    store.recover()
    by_key = store.read().by_key()
    for run in runs:
        found = by_key.get(run.record.identity.key)
        if not isinstance(found, StoredRun):
            store.save(run, replaces=found.paths[0] if found else None)
        elif run.known is not None or found.damage():
            store.save(run, replaces=found.folder)
        elif found.status == "superseded" or found.record.facts != run.record.facts:
            # It stays as it is, since it may know which mentions were seen.
            found.mark(data_version=run.record.data_version, facts=run.record.facts)
            found.write_marks()
