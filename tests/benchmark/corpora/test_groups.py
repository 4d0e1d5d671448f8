import json

import pytest

from benchmark import InputError, Reading, convert_corpus, load_corpus

ROW = {"text": "Oslo", "spans": [{"start": 0, "end": 4, "type": "LOC"}]}


def lines(*fields):
    return "\n".join(json.dumps(ROW | own) for own in fields)


def task(site):
    result = {"type": "labels", "to_name": "text", "value": {"start": 0, "end": 4, "labels": ["LOC"]}}
    return {"data": {"text": "Oslo", "site": site}, "annotations": [{"result": [result]}]}


def together(path, group):
    """Whether the first document shares a group with the second, and the second with the third."""
    first, second, third = (d.group for d in load_corpus(path, reading=Reading(group=group)).documents)
    return bool(first) and first == second, bool(second) and second == third


@pytest.mark.parametrize(
    ("name", "content", "group"),
    [
        ("a.jsonl", lines({"group": "x"}, {"group": "x"}, {"group": "y"}), None),
        ("a.jsonl", lines({"doc_id": 0}, {"doc_id": 0}, {"doc_id": 1}), None),
        ("a.jsonl", lines({"doc_id": 3}, {"doc_id": 3.0}, {"doc_id": float("nan")}), None),
        ("a.jsonl", lines({"Site": "x"}, {"Site": "x "}, {"Site": "y"}), "SITE"),
        ("a.jsonl", lines(*({"meta": {"site": site}} for site in "xxy")), "meta.site"),
        ("a.json", json.dumps(list(map(task, "xxy"))), "site"),
        ("a.conll", "# site = x\nOslo B-LOC\n\nRome B-LOC\n\n# site = y\nBern B-LOC\n", "site"),
        ("a.csv", "sentence;Site;word;tag\n1;x;Oslo;B-LOC\n2;x;Rome;B-LOC\n3;y;Bern;B-LOC\n", "site"),
    ],
)
def test_groups_are_read_and_survive_conversion(tmp_path, name, content, group):
    (path := tmp_path / name).write_text(content)
    assert together(path, group) == (True, False)
    assert together(path, "none") == (False, False)
    convert_corpus(load_corpus(path, reading=Reading(group=group)), "jsonl", tmp_path / "converted.jsonl")
    assert together(tmp_path / "converted.jsonl", None) == (True, False)


def test_a_file_can_be_the_group_and_an_unknown_field_is_refused(tmp_path):
    (tmp_path / "a.jsonl").write_text(lines({}, {}))
    (tmp_path / "b.jsonl").write_text(lines({}))
    assert together(tmp_path, "file") == (True, False)
    with pytest.raises(InputError, match=r"a\.jsonl:1: --group site, but no document has"):
        together(tmp_path, "site")
