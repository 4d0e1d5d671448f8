"""Budgets, equal steps and tuning, as a run applies them."""

import json
import math

import pytest

from benchmark import Experiment, load_corpus, run
from benchmark.store.stored import load_run

# Finds a type's mentions only when `knows` names it, and tells what it was given.
SPY = """
gradient_trained = True

class Options:
    knows: str = "PER"

def fit(self, task):
    if self.options.knows == "too much":
        raise FloatingPointError("diverged")
    self.inner = Gazetteer()
    self.inner.fit(task)
    given = {role: [d.id for d in getattr(task, role)] for role in ("train", "validation", "unlabelled")}
    labelled = sum(len(d.spans) for d in task.unlabelled)
    task.monitor.note(__import__("json").dumps(given | {"steps": task.step_limit, "labelled": labelled}))

def predict(self, documents):
    return [[s for s in spans if s.type in self.options.knows] for spans in self.inner.predict(documents)]
"""


@pytest.fixture
def go(toy_corpus, tmp_path, tiny_model):
    def call(**settings):
        tiny = {"model": tiny_model("roberta"), "batch_size": 4}
        defaults = {
            "dataset": toy_corpus,
            "out": tmp_path / "out",
            "set": {"msqa": tiny} if "budgets" in settings else {},
        }
        outcome = run(Experiment(**defaults | settings))
        assert not outcome.failed
        return [load_run(folder) for folder in outcome.finished]

    return call


def test_a_budget_gives_all_systems_the_same_documents_and_the_steps_of_msqa(go, plugin, tiny_model):
    sizes = {
        "msqa": {"batch_size": 4},
        "roberta": {"batch_size": 2, "epochs": 1},
        "*": {"model": tiny_model("roberta")},
    }
    runs = go(systems=["msqa", "roberta", plugin("Spy", SPY), "gazetteer"], budgets=5, set=sizes)
    ids = runs[0].record.subsets["train"].ids
    steps = 10 * math.ceil(len(ids) * 2 / 4)
    assert all(r.record.subsets["train"].ids == ids and r.record.sizes["test"].documents == 30 for r in runs)
    assert runs[0].record.sizes["train"].mentions == {"LOC": 5, "PER": 5}
    assert [r.record.counters["train"]["steps"] for r in runs[:2]] == [steps, steps]
    given = json.loads(runs[2].record.notes[0])
    assert (given["train"], given["validation"], given["steps"], given["labelled"]) == (ids, [], steps, 0)
    assert runs[3].record.identity.step_limit is None


def test_the_steps_hold_when_msqa_is_not_in_the_run(go, plugin):
    [stored] = go(systems=plugin("Spy", SPY), budgets=5)
    assert json.loads(stored.record.notes[0])["steps"] == 10 * math.ceil(stored.record.sizes["train"].documents / 2)


def test_a_system_that_needs_training_scores_0_at_a_budget_of_0(go, plugin):
    [stored] = go(systems=plugin("Spy", SPY), budgets="0", set={})
    assert stored.record.notes == ["cannot work without training, so it scores 0"]
    assert stored.scores.micro.f1 == 0 < stored.scores.micro.fn


def test_tuning_follows_validation_even_where_test_disagrees(go, plugin, toy_corpus):
    for split, dropped in (("dev", "PER"), ("test", "LOC")):
        path = toy_corpus / f"{split}.jsonl"
        lines = [json.loads(line) for line in path.read_text().splitlines()]
        kept = [line | {"spans": [s for s in line["spans"] if s["type"] != dropped]} for line in lines]
        path.write_text("\n".join(map(json.dumps, kept)))
    [stored] = go(systems=plugin("Spy", SPY), tune={"knows": "PER,too much,LOC"})
    assert [trial.validation_f1 for trial in stored.record.trials] == [0, None, 1]
    assert stored.record.chosen == {"knows": "LOC"}
    assert stored.scores.micro.f1 == 0


def test_under_a_budget_tuning_gets_a_second_subset_apart_from_training_and_test(go, plugin, toy_corpus):
    plain, tuned = (
        go(systems=plugin("Spy", SPY), budgets=5, **more)[0] for more in ({}, {"tune": {"knows": "PER,LOC"}})
    )
    given = json.loads(tuned.record.notes[0])
    test = {document.id for document in load_corpus(toy_corpus).splits["test"]}
    assert given["train"] == plain.record.subsets["train"].ids
    assert tuned.record.sizes["validation"].mentions == {"LOC": 5, "PER": 5}
    assert set(given["validation"]).isdisjoint({*given["train"], *given["unlabelled"], *test})


def test_options_that_the_step_limit_overrides_make_no_new_run_and_are_not_tuned(go, tiny_model):
    tiny = {"*": {"model": tiny_model("roberta")}}
    assert go(systems="roberta", budgets=2, set=tiny)
    assert not go(systems="roberta", budgets=2, set=tiny | {"roberta": {"epochs": 50}})
    assert not go(systems="roberta", budgets=2, set=tiny, tune={"epochs": "1,2"})


def test_only_epochs_given_to_msqa_itself_change_a_budgets_steps(go, tiny_model):
    def rule(**values):
        settings = {"*": {"model": tiny_model("roberta"), "epochs": 3}, "msqa": values}
        return go(systems="roberta", budgets=2, set=settings)[0].record.identity.step_rule

    assert rule() == "10 epochs of msqa at batch 32"
    assert rule(epochs=2, window=64) == "2 epochs of msqa at batch 32, window=64"
