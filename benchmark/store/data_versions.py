"""Telling when a corpus has been corrected, so that the runs made before that are superseded."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime

from benchmark.documents import Document
from benchmark.hashing import hash_documents, hash_value
from benchmark.lists import grouped
from benchmark.store.record import DataVersion, Record

# Without a path to go by, two corpora of one name are the same if this share of their test texts is.
_LEAST_SHARED = 0.1


def data_version(
    where: Sequence[object], splits: Sequence[Sequence[Document]], choices: Sequence[object] = ()
) -> DataVersion:
    return DataVersion(
        source=hash_value(where)[:16],
        selection=hash_value(choices)[:16] if any(choices) else "",
        content=hash_value([hash_documents(documents) for documents in splits])[:16],
        read=datetime.now(UTC).isoformat(timespec="microseconds"),
    )


def find_superseded(records: Sequence[Record], test_texts: Callable[[Record], Collection[str]]) -> set[int]:
    """The positions of the records whose data a later run found changed."""
    groups = grouped(range(len(records)), lambda at: _data_of(records[at])).values()
    newest_first = sorted(
        ((max((records[at] for at in group), key=lambda record: record.data_read), group) for group in groups),
        key=lambda pair: pair[0].data_read,
        reverse=True,
    )
    current: list[Record] = []
    superseded: set[int] = set()
    corrected: dict[str, str] = {}  # each test set that was replaced, and when
    for record, group in newest_first:
        later = (other for other in current if other.data_read > record.data_read)
        newer = next((o for o in later if _has_changed(record, o) and _same_corpus(record, o, test_texts)), None)
        if not newer:
            current.append(record)
            continue
        superseded.update(group)
        same_cut = _same_limits(record, newer, "max_test") and _selection(record) == _selection(newer)
        if same_cut and record.identity.test_set != newer.identity.test_set:
            corrected[record.identity.test_set] = newer.data_read
    # Whatever else was scored against the old test labels goes too, such as outside predictions.
    for at, record in enumerate(records):
        if record.data_read < corrected.get(record.identity.test_set, ""):
            superseded.add(at)
    return superseded


def may_supersede(new: Record, old: Record) -> bool:
    """A quick test that reads no predictions. `find_superseded` has the last word."""
    if old.data_version and new.data_version:
        return old.data_version.source == new.data_version.source and _has_changed(old, new)
    return old.corpus.name == new.corpus.name and _has_changed(old, new)


def _selection(record: Record) -> str:
    return record.data_version.selection if record.data_version else ""


def _data_of(record: Record) -> str:
    version, identity, corpus = record.data_version, record.identity, record.corpus
    known = (version.source, version.selection, version.content) if version else None
    return repr((corpus.name, known, corpus.limits, record.is_outside, identity.test_set, identity.training_set))


def _has_changed(old: Record, new: Record) -> bool:
    """A hash of sampled documents says something only where both runs took the same sample."""
    if old.data_version and new.data_version:
        return old.data_version.content != new.data_version.content
    if new.facts and new.facts.cut:  # format 1 cut folds and validation in another way, so only totals can be compared
        has_own_test = "test" in new.corpus.splits and _same_limits(old, new, "max_test")
        return _totals(old) != _totals(new) or (has_own_test and old.identity.test_set != new.identity.test_set)
    if old.corpus.splits != new.corpus.splits:
        return True
    if _same_limits(old, new, "max_test") and old.identity.test_set != new.identity.test_set:
        return True
    return (
        _same_limits(old, new, "max_train", "max_validation") and old.identity.training_set != new.identity.training_set
    )


def _totals(record: Record) -> tuple[int, Counter[str]]:
    sizes = record.corpus.splits.values()
    return sum(size.words for size in sizes), sum((Counter(size.mentions) for size in sizes), Counter())


def _same_limits(old: Record, new: Record, *names: str) -> bool:
    return all(old.corpus.limits.get(name) == new.corpus.limits.get(name) for name in names)


def _same_corpus(old: Record, new: Record, test_texts: Callable[[Record], Collection[str]]) -> bool:
    if old.is_outside != new.is_outside:
        return False
    if (then := old.data_version) and (now := new.data_version):
        return then.source == now.source
    # Format 1 recorded neither the path nor --types.
    if old.corpus.name != new.corpus.name or (old.is_outside and old.identity.options != new.identity.options):
        return False
    if old.identity.test_set == new.identity.test_set:
        return True
    if _types(old) != _types(new):
        return False
    earlier, later = set(test_texts(old)), set(test_texts(new))
    return len(earlier & later) > _LEAST_SHARED * min(len(earlier), len(later))


def _types(record: Record) -> set[str]:
    return {name for size in record.corpus.splits.values() for name in size.mentions}
