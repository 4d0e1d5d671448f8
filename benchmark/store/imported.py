"""Prediction files that other tools made, dressed as runs so that they get the same tables."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from benchmark.corpora.loading import load_corpus
from benchmark.corpora.predictions import read_gold, read_predictions
from benchmark.corpora.settings import Reading
from benchmark.documents import EntityType, Size
from benchmark.hashing import hash_documents, hash_value
from benchmark.metrics.spans import Scores
from benchmark.store.predictions import NewResult
from benchmark.store.record import OUTSIDE, CorpusRecord, Identity, Record


def score_files(
    gold: str | Path, predictions: Sequence[str | Path], reading: Reading | None = None
) -> dict[str, Scores]:
    """Scores each prediction file against a gold file, or against a corpus's test split."""
    return {result.record.name: result.scores for result in outside_results(gold, predictions, reading)}


def outside_results(
    gold: str | Path,
    predictions: Sequence[str | Path],
    reading: Reading | None = None,
    train: str | Path | None = None,
) -> list[NewResult]:
    """`train` tells seen mentions from unseen; by default it is the gold corpus's training split, if any."""
    reading = reading or Reading()
    corpus, test = read_gold(gold, reading)
    training = corpus.splits.get("train") if "test" in corpus.splits else None
    if train:
        other = load_corpus(train, reading=replace(reading, format=None, strict=False))
        training = other.splits.get("train") or other.documents
    size, test_set = Size.of(test), hash_value([hash_documents(test)])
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
        finished = datetime.now(UTC).isoformat(timespec="seconds")
        record = Record(
            identity=identity,
            name=path,
            recipe=OUTSIDE,
            corpus=described,
            sizes=sizes,
            finished=finished,
            notes=["read in strict mode"] if reading.strict else [],
        )
        results.append(NewResult(record, test, predicted, training))
    return results
