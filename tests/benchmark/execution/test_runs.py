import json
import shutil
from pathlib import Path

import pytest

from benchmark import Experiment, InputError, run
from benchmark.store import folder as store
from benchmark.store.stored import load_run
from tests.helpers import toy_documents, write_jsonl

SILENT = "def predict(self, documents):\n    return [[] for _ in documents]\n"


@pytest.fixture
def go(toy_corpus, tmp_path):
    def call(**settings):
        return run(Experiment(**{"systems": "gazetteer", "dataset": toy_corpus, "out": tmp_path / "out"} | settings))

    return call


def test_a_finished_run_is_redone_only_by_force(go):
    [folder] = go().finished
    assert (go().finished, go().skipped) == ([], [folder])
    assert go(force=True).finished == [folder]
    assert load_run(folder).scores.micro.f1 == 1


def test_moving_the_corpus_or_naming_the_device_makes_no_new_run(go, toy_corpus, tmp_path):
    go()
    moved = Path(shutil.copytree(toy_corpus, tmp_path / "elsewhere"))
    assert not go(dataset=moved, device="cpu").finished


@pytest.mark.parametrize(
    "change",
    [
        {"seeds": 2},
        {"max_test": 5},
        {"max_train": 5},
        {"budgets": 3},
        {"types": "PER"},
        {"set": {"*": {"ignore_case": 1}}},
    ],
    ids=str,
)
def test_a_changed_setting_makes_a_new_run(go, change):
    go()
    assert len(go(**change).finished) == 1


@pytest.mark.parametrize("split", ["train", "dev", "test"])
def test_changed_data_makes_a_new_run(go, toy_corpus, split):
    go()
    write_jsonl(toy_corpus / f"{split}.jsonl", toy_documents(20, seed=9))
    assert len(go().finished) == 1


def test_changed_code_or_questions_redo_only_the_systems_that_depend_on_them(go, plugin, toy_corpus):
    systems = ["gazetteer", plugin("Quiet", SILENT)]
    go(systems=systems)
    plugin("Quiet", SILENT + "# edited\n")
    assert [folder.parent.name for folder in go(systems=systems).finished] == ["Quiet"]
    (toy_corpus / "questions.toml").write_text('PER = "Whom?"')
    assert [folder.parent.name for folder in go(systems=systems).finished] == ["Quiet"]


def test_changed_weights_make_a_new_run_and_moved_ones_do_not(go, tiny_model, tmp_path):
    def with_model(folder):
        return go(systems="bert", set={"bert": {"model": str(folder), "epochs": 1}})

    copy = Path(shutil.copytree(tiny_model("bert"), tmp_path / "copy"))
    assert with_model(tiny_model("bert")).finished
    assert with_model(copy).skipped
    weights = (copy / "model.safetensors").read_bytes()
    (copy / "model.safetensors").write_bytes(weights[:-4] + b"\0\0\x80\x3f")
    assert with_model(copy).finished


def test_systems_never_see_test_spans(go, plugin):
    cheat = plugin("Cheat", "def predict(self, documents):\n    return [list(d.spans) for d in documents]\n")
    assert load_run(go(systems=cheat).finished[0]).scores.micro.tp == 0


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("[[Span(0, 9999, 'PER')] for _ in documents]", "document d2-0: span [0, 9999)"),
        ("[[Span(0, 1, 'DOG')] for _ in documents]", "document d2-0: the type 'DOG'"),
        ("[[(0, 1, 'PER')] for _ in documents]", "expected a list of Span"),
        ("[[]]", "one list for each of 30 documents"),
        ("1 / 0", "broken.py:6: ZeroDivisionError"),
    ],
)
def test_a_failed_run_is_named_and_stops_no_other(go, plugin, returned, message):
    outcome = go(systems=[plugin("Broken", f"def predict(self, documents):\n    return {returned}\n"), "gazetteer"])
    assert len(outcome.finished) == 1
    assert outcome.failed[0].startswith("Broken (fold 1, seed 1) failed")
    assert message in outcome.failed[0]


@pytest.mark.usefixtures("without_workers")
def test_a_write_that_fails_keeps_the_stored_run_and_leaves_no_part(go, monkeypatch, tmp_path, every_seed):
    [folder] = go().finished
    before = (folder / "run.json").read_text()
    write_whole = store.write_whole

    def full_disk(path, content):
        if path.name != "predictions.jsonl":
            raise OSError(28, "No space left on device")
        write_whole(path, content)

    monkeypatch.setattr(store, "write_whole", full_disk)
    assert len(go(force=True, seeds="1,2").failed) == 2
    assert (folder / "run.json").read_text() == before
    assert [path.parent for path in (tmp_path / "out").rglob("*.json*") if path.parent.name != "unfinished"] == [
        folder,
        folder,
    ]


def test_a_run_from_a_later_format_is_refused_by_name(go):
    [folder] = go().finished
    (folder / "run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="format 99"):
        load_run(folder)


def test_mentions_out_of_reach_are_counted_and_missed(go, tmp_path):
    spans = [[0, 11, "LOC"], [4, 11, "LOC"], [12, 15, "PER"]]
    line = {
        "text": "New Harbour Adamson",
        "spans": [dict(zip(("start", "end", "type"), s, strict=True)) for s in spans],
    }
    (tmp_path / "nested.jsonl").write_text(json.dumps(line))
    stored = load_run(go(test=tmp_path / "nested.jsonl").finished[0])
    assert stored.record.out_of_reach == {"nested": 1, "inside a word": 1}
    assert (stored.scores.micro.tp, stored.scores.micro.fn) == (1, 2)


def test_a_system_cannot_change_what_later_ones_get(go, plugin):
    greedy = plugin("Greedy", "def fit(self, task):\n    task.train.clear()\n    task.types.clear()\n" + SILENT)
    assert load_run(go(systems=[greedy, "gazetteer"]).finished[1]).scores.micro.f1 == 1


def test_test_documents_cannot_be_reordered_in_place(go, plugin):
    sorter = plugin("Sorter", "def predict(self, documents):\n    documents.sort(key=str)\n    return [[]] * 30\n")
    assert "sorter.py:6" in go(systems=sorter).failed[0]


def test_a_system_without_fit_works_at_a_budget_of_0(go, plugin):
    rule = plugin("Rule", "def predict(self, documents):\n    return [[Span(0, 2, 'PER')] for _ in documents]\n")
    assert load_run(go(systems=rule, budgets=0).finished[0]).scores.micro.fp > 0
