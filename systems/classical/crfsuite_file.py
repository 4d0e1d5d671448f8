"""Checking a CRFsuite model before it is opened. CRFsuite trusts every offset in it, and crashes on a wrong one."""

import struct

_FEATURE_BYTES = 20  # kind, source, label and weight
_HASH_TABLES = 256


def require_sound(model: bytes) -> None:
    try:
        _check(model)
    except (struct.error, ValueError) as error:
        raise ValueError("model.crfsuite is damaged") from error


def _check(model: bytes) -> None:
    size, _, _, _, labels, attributes, *offsets = _numbers(model, 4, 11)
    features_at, labels_at, attributes_at, label_lists_at, attribute_lists_at = offsets
    _require(model[:4] == b"lCRF" and size == len(model) and labels > 0)
    (features,) = _numbers(model, features_at + 8, 1)
    fields = _numbers(model, features_at + 12, features * _FEATURE_BYTES // 4)
    _require(all(label < labels for label in fields[2 :: _FEATURE_BYTES // 4]))
    for names_at, lists_at, count in [
        (labels_at, label_lists_at, labels),
        (attributes_at, attribute_lists_at, attributes),
    ]:
        _check_names(model[names_at:], count)
        for at in _numbers(model, lists_at + 12, count):  # each label's or attribute's list of features
            _require(all(feature < features for feature in _numbers(model, at + 4, *_numbers(model, at, 1))))


def _check_names(chunk: bytes, count: int) -> None:
    """A CQDB dictionary: hash tables that lead from a name to its record, and a list that leads from a number."""
    size, _, byte_order, listed, list_at = _numbers(chunk, 4, 5)
    _require(chunk[:4] == b"CQDB" and size <= len(chunk) and byte_order == 0x62445371 and listed == count)
    _require(list_at > 0 or count == 0)
    tables = _numbers(chunk, 24, 2 * _HASH_TABLES)
    records = set(_numbers(chunk, list_at, count))
    _require(sum(tables[1::2]) == 2 * count)
    for table_at, buckets in zip(tables[::2], tables[1::2], strict=True):
        found = _numbers(chunk, table_at, 2 * buckets)[1::2]
        # A search goes on until it meets an empty bucket.
        _require(not buckets or (table_at > 0 and 0 in found and records.issuperset(filter(None, found))))
    for at in records:
        number, length = _numbers(chunk, at, 2)
        _require(at > 0 and number < count and chunk[at + 7 + length : at + 8 + length] == b"\0")


def _numbers(content: bytes, at: int, count: int) -> tuple[int, ...]:
    return struct.unpack_from(f"<{count}I", content, at)


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError
