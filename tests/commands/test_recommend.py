import json
import re
import signal
from dataclasses import replace
from pathlib import Path

import pytest

import reports
from benchmark import InputError, Progress, Span, load_model
from benchmark.store.folder import Store
from benchmark.wording import seconds_in
from benchmark.workflows.recommend.timing import Clock
from systems.candidates import Suggestion
from tests.helpers import (
    TINY_TRAINING,
    read_scores,
    run_in_this_process,
    stored_predictions,
    toy_documents,
    verdict,
    wait_until,
    write_jsonl,
)

# A gazetteer that leaves out some documents, books a latency without spending it, and logs what it is asked.
SPY = """
backend = Backend()
search_space = {space}
class Options:
    skips: int = {skips}
def fit(self, task):
    self.monitor, self.inner = task.monitor, Gazetteer()
    self.inner.fit(task)
    self.tell("fit", len(task.train))
    {during_fit}
def predict(self, documents):
    self.monitor.add_seconds({seconds} * (len(documents) == 1))
    self.tell(documents[0].id.partition("-")[0], len(documents))
    found = self.inner.predict(documents)
    return [spans if int(d.id.partition("-")[2]) >= self.options.skips else [] for d, spans in zip(documents, found)]
def tell(self, *what):
    with open("told", "a") as file:
        print(type(self).__name__, *what, file=file)
"""
TEST = "d2"  # how the ids of the toy corpus's test documents begin


@pytest.fixture
def spy(plugin):
    def write(name, skips=0, seconds=0.1, space=None, during_fit=""):
        return plugin(name, SPY.format(skips=skips, seconds=seconds, space=space or {}, during_fit=during_fit))

    return write


@pytest.fixture
def here(monkeypatch):
    monkeypatch.setattr("benchmark.workflows.recommend.race.run_in_workers", run_in_this_process)


@pytest.fixture
def recommend(nerbench, toy_corpus):
    def call(*systems, time="1h", flags=()):
        command = ["recommend", toy_corpus, "--systems", ",".join(systems), "--time", time, "--json", *flags]
        return json.loads(nerbench(*command).out)

    return call


def told():
    return [line.split()[:2] for line in Path("told").read_text().splitlines()]


def test_only_the_finalists_see_the_test_set_and_only_after_the_choice(recommend, spy, here):
    tunable = spy("Tunable", skips=12, space={"skips": (12, 0, 15)})
    answer = recommend(spy("Poor", skips=16), spy("Fair", skips=8), tunable)
    assert (answer["system"], answer["label"], answer["runner_up"]["system"]) == (
        "Tunable",
        "Tunable (skips=0)",
        "Fair",
    )
    first_test = [what for _, what in told()].index(TEST)
    assert {name for name, what in told() if what == TEST} == {"Tunable", "Fair"}
    assert "d1" not in [what for _, what in told()[first_test:]]
    assert answer["f1"] == float(read_scores("results", type="micro", label="Tunable")[0]["f1"]) == 1
    assert answer["latency_ms"]["p95"] >= answer["latency_ms"]["p50"] >= 100
    assert [(point["times"], point["documents"]) for point in answer["forecast"]] == [(2, 160), (4, 320)]

    before = told()
    assert recommend(spy("Poor", skips=16), spy("Fair", skips=8), tunable) == answer
    assert told() == before


def test_test_labels_change_no_choice(recommend, spy, here, toy_corpus):
    """Here the system that finds least is right about the test documents."""
    documents = toy_documents(30, seed=2)
    write_jsonl(toy_corpus / "test.jsonl", [*(d.without_spans() for d in documents[:15]), *documents[15:]])
    answer = recommend(spy("Eager"), spy("Shy", skips=15))
    assert answer["system"] == "Eager" and answer["f1"] < answer["runner_up"]["f1"] == 1
    assert "Use Eager." in verdict() and "Use Shy" not in verdict()


def test_a_cheap_system_that_is_merely_not_shown_worse_is_only_the_alternative(recommend, spy, here, nerbench):
    answer = recommend(spy("Best", seconds=1), spy("Close", skips=1, seconds=0.5), spy("Far", skips=15, seconds=0.01))
    assert [answer["system"], answer["runner_up"]["system"], answer["cheaper"]["system"]] == ["Best", "Close", "Far"]
    loss = 100 * (answer["f1"] - answer["cheaper"]["f1"])
    assert f"gives up {loss:.1f} points on test. Ship it with --system Far." in answer["summary"] and loss > 10
    assert answer["provisional"] is None and answer["summary"].startswith("Ship Best")


@pytest.mark.parametrize(("documents", "skips", "chosen"), [(600, 1, "Cheap"), (600, 40, "Best"), (20, 0, "Best")])
def test_the_cheaper_is_taken_once_it_is_shown_within_a_point(
    recommend, spy, here, toy_corpus, documents, skips, chosen
):
    write_jsonl(toy_corpus / "dev.jsonl", toy_documents(documents, seed=1))
    assert recommend(spy("Best", seconds=1), spy("Cheap", skips=skips))["system"] == chosen


@pytest.mark.parametrize(("documents", "chosen"), [(20, "Usual"), (400, "Lucky")])
def test_what_is_usual_decides_until_validation_can_tell(
    nerbench, spy, here, toy_corpus, monkeypatch, documents, chosen
):
    """In both cases the system that usually does worse misses a fifth of the documents, and the other a quarter."""
    write_jsonl(toy_corpus / "dev.jsonl", toy_documents(documents, seed=1))
    lucky = Suggestion("Lucky", spy("A", skips=documents // 5), {}, "", 1.8, 0.3)
    usual = Suggestion("Usual", spy("B", skips=documents // 4), {}, "", 1, 0.05)
    monkeypatch.setattr("systems.candidates.suggest_candidates", lambda *_: ([lucky, usual], []))
    answer = json.loads(nerbench("recommend", toy_corpus, "--json", "--max-train=79").out)
    assert answer["system"] == chosen and ("too little to outweigh" in answer["summary"]) == (chosen == "Usual")


@pytest.mark.parametrize(("last_loss", "chosen"), [(0.01, "Large"), (0.2, "Small")])
def test_what_is_usual_does_not_speak_for_a_training_that_collapsed(
    nerbench, spy, here, toy_corpus, monkeypatch, last_loss, chosen
):
    write_jsonl(toy_corpus / "dev.jsonl", toy_documents(20, seed=1))
    losses = f"self.monitor.record(1, loss=0.2); self.monitor.record(2, loss={last_loss})"
    small = Suggestion("Small", spy("A", skips=4), {}, "", 1, 0.05)
    large = Suggestion("Large", spy("B", skips=5, during_fit=losses), {}, "", 0.88, 0.1)
    monkeypatch.setattr("systems.candidates.suggest_candidates", lambda *_: ([small, large], []))
    assert json.loads(nerbench("recommend", toy_corpus, "--json", "--max-train=79").out)["system"] == chosen


def test_a_lead_beyond_noise_goes_before_what_is_usual(nerbench, spy, here, toy_corpus, monkeypatch):
    write_jsonl(toy_corpus / "dev.jsonl", toy_documents(60, seed=1))
    better = Suggestion("Better", spy("A", skips=20), {}, "", 1.1, 0.001)
    usual = Suggestion("Usual", spy("B", skips=40), {}, "", 1, 0.001)
    monkeypatch.setattr("systems.candidates.suggest_candidates", lambda *_: ([better, usual], []))
    assert json.loads(nerbench("recommend", toy_corpus, "--json", "--max-train=79").out)["system"] == "Better"


def test_thin_validation_is_widened_by_cross_validation_without_the_test_documents(recommend, here, nerbench):
    recommend("gazetteer", flags=["--trials=1"])
    folds = [run for run in Store(Path("results/race")).load_all() if not run.record.sizes["validation"].documents]
    predicted = [d.id for run in folds if run.identity.amount.is_whole for d in run.tested()]
    assert len(predicted) == len(set(predicted)) == 100 and not any(id.startswith(TEST) for id in predicted)
    for run in folds:
        assert "0 to do" in nerbench("--config", run.folder / "config.toml", "--out=results/race").err


def test_a_better_run_that_is_added_is_the_answer_of_both_the_report_and_ship(recommend, spy, here, nerbench):
    recommend(spy("Poor", skips=16))
    nerbench("--systems=gazetteer", "--dataset=toy")
    assert "Use gazetteer" in verdict() or "gazetteer scores highest" in verdict()
    assert "shipping gazetteer, as the report says" in nerbench("ship", "results", "--out=model").err
    assert json.loads(Path("model/nerbench.json").read_text())["system"] == "gazetteer"


@pytest.mark.parametrize(("types", "advises"), [("LOC,PER", True), ("LOC", False)])
def test_it_says_which_types_to_label_only_if_there_is_a_choice(recommend, spy, here, types, advises):
    answer = recommend(spy("Poor", skips=16), flags=["--types", types])
    assert ("Labels are needed most for" in answer["summary"]) == advises


def test_limits_rule_systems_out_and_may_leave_none(recommend, spy, here, nerbench):
    systems = spy("Best", seconds=20), spy("Quick", skips=15, seconds=1)
    answer = recommend(*systems, flags=["--max-latency=10s"])
    assert answer["system"] == "Quick" and "Best is over the limits" in answer["notes"][0]
    assert [name for name, what in told() if what == "fit"].count("Best") == 1

    for limit in (["--max-latency=500"], ["--max-cost=1e-12", "--price-per-hour=1"]):
        answer = recommend(*systems, flags=limit)
        assert answer["system"] is None and answer["summary"].startswith("No system meets the limits")
    # The price is remembered, so a system that is added later is not free.
    assert recommend(*systems, "gazetteer", flags=["--max-cost=1e-12"])["system"] is None
    assert "none to ship" in nerbench("ship", "results", "--out=model", status=2).err


def test_a_system_that_fails_or_never_ends_does_not_stop_the_answer(recommend, spy, nerbench, toy_corpus, monkeypatch):
    def deadline(schedule, entry, parts=1):
        return 0 if entry.candidate.name == "Endless" else float("inf")

    monkeypatch.setattr("benchmark.workflows.recommend.schedule.Schedule._deadline", deadline)
    broken = spy("Broken", during_fit="1 / 0")
    answer = recommend(spy("Endless", during_fit="__import__('time').sleep(999)"), broken, "gazetteer")
    assert answer["system"] == "gazetteer" and "Broken failed" in answer["notes"][0]
    assert "Endless did not run" in answer["provisional"] and answer["summary"].startswith("Provisional: ship")
    nerbench("ship", "results", "--out=model")
    assert "Provisional: use gazetteer" in verdict() and "Provisional: use" in Path("results/report.html").read_text()
    assert "is provisional" in (card := Path("model/README.md").read_text()) and "Endless did not run" in card
    assert "every candidate failed" in nerbench("recommend", toy_corpus, "--systems", broken, "--out=b", status=1).err


def test_a_run_is_as_long_as_fits_and_the_time_that_the_answer_names_settles_it(recommend, spy, here):
    slow = spy("Slow", skips=8, during_fit="self.monitor.add_seconds(30 * len(task.train))")  # and again for its test
    answer = recommend(slow)
    assert "of its usual training" in answer["summary"]
    [tested] = Store(Path("results")).load_all()
    assert 1200 < tested.record.train_seconds < 1800
    answer = recommend(slow, time=re.search(r"--time (\d+m)", " ".join([answer["summary"], *answer["notes"]]))[1])
    assert (answer["provisional"], answer["notes"]) == (None, []) and "usual training" not in answer["summary"]


# A rung that books the time of its arithmetic, at 1,000 operations a second, and finds more the longer it trains.
RUNG = """
backend = Backend()
gradient_trained = True
def workload(self, task, test):
    steps = task.step_limit or 100
    return Workload(steps, 100 * steps, len(test), {size})
def fit(self, task):
    self.inner, self.skips = Gazetteer(), {skips} + 200 // task.step_limit
    self.inner.fit(task)
    task.monitor.add_seconds(self.workload(task, ()).operations[0] / 1000)
    spend(self.workload(task, ()).operations[0] / 1000)
def predict(self, documents):
    found = self.inner.predict(documents)
    return [spans if int(d.id.partition("-")[2]) >= self.skips else [] for d, spans in zip(documents, found)]
def save(self, folder):
    self.inner.save(folder)
    (folder / "skips").write_text(str(self.skips))
def load(self, folder):
    self.inner, self.skips = Gazetteer(), int((folder / "skips").read_text())
    self.inner.load(folder)
"""


@pytest.mark.parametrize(("minutes", "chosen"), [(3, "small"), (12, "medium"), (120, "large")])
def test_the_highest_rung_that_fits_is_trained_within_the_time(
    nerbench, plugin, toy_corpus, here, monkeypatch, minutes, chosen
):
    spent = []
    monkeypatch.setattr("builtins.spend", spent.append, raising=False)
    monkeypatch.setattr(Clock, "left", property(lambda clock: clock.limit - sum(spent)))
    monkeypatch.setattr("benchmark.planning.cost._speed", lambda *_, **__: 1000)
    monkeypatch.setattr("benchmark.workflows.recommend.timing._HALF_AS_FAST", 0)  # these are all equally efficient
    rungs = [
        Suggestion(name, plugin(name.title(), RUNG.format(size=size, skips=skips)), {}, "", errors, 0.05, True)
        for name, size, skips, errors in [("small", 1, 12, 1.5), ("medium", 8, 8, 1), ("large", 40, 4, 0.7)]
    ]
    monkeypatch.setattr("systems.candidates.suggest_candidates", lambda *_: (rungs, []))
    answer = json.loads(nerbench("recommend", toy_corpus, f"--time={minutes}m", "--json").out)
    assert answer["system"] == chosen and 0.4 * 60 * minutes < sum(spent) < 60 * minutes
    assert ("large did not run" in (answer["provisional"] or "")) == (chosen != "large")
    assert "not fully trained" not in answer["summary"]
    # However much is hoped of each, more time goes to the chosen rung or a higher one.
    monkeypatch.setattr("benchmark.workflows.recommend.answer._NEARLY_ALL", float("inf"))
    monkeypatch.setattr("benchmark.workflows.recommend.answer.hoped_f1", lambda *_: None)
    again = json.loads(nerbench("recommend", toy_corpus, f"--time={minutes}m", "--json").out)
    assert ("small had" in again["provisional"]) == (again["system"] == "small")


def test_an_answer_is_provisional_if_no_encoder_was_trained(nerbench, plugin, spy, toy_corpus, monkeypatch):
    """Even if the encoder is not expected to win."""

    def deadline(schedule, entry, parts=1):
        return 0 if entry.candidate.is_rung else float("inf")

    monkeypatch.setattr("benchmark.workflows.recommend.schedule.Schedule._deadline", deadline)
    monkeypatch.setattr("benchmark.planning.cost._speed", lambda *_, **__: 1000)
    rung = Suggestion("rung", plugin("Rung", RUNG.format(size=1, skips=0)), {}, "", 1, 0.05, True)
    words = Suggestion("words", spy("Words"), {}, "", 1, 0.05, False)
    monkeypatch.setattr("systems.candidates.suggest_candidates", lambda *_: ([words, rung], []))
    answer = json.loads(nerbench("recommend", toy_corpus, "--time=2m", "--json").out)
    assert answer["system"] == "words" and answer["provisional"].startswith("There was no time for an encoder")


def test_a_large_corpus_is_sampled_for_the_race_and_shipped_whole(recommend, here, nerbench, monkeypatch):
    for name, value in {"_TRAINING_WORDS": 200, "_WORDS_A_SECOND": 0, "_TEST_WORDS": 100}.items():
        monkeypatch.setattr(f"benchmark.workflows.recommend.plan.{name}", value)
    assert recommend("gazetteer", flags=["--trials=1"])["forecast"][0]["documents"] == 160
    [tested] = Store(Path("results")).load_all()
    assert tested.record.sizes["train"].words < 250 and tested.record.sizes["test"].words < 150
    nerbench("ship", "results", "--out=model")
    assert json.loads(Path("model/nerbench.json").read_text())["train_documents"] == 130


def test_an_interrupted_race_has_an_answer_that_can_be_shipped(start, spy, toy_corpus, nerbench):
    waiting = spy("Waiting", during_fit="__import__('time').sleep(999)")
    process = start("recommend", toy_corpus, "--systems", f"gazetteer,{waiting}", "--time=9h")
    wait_until(Path("told").exists)
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 130 and "interrupted" in process.stderr.read()
    answer = json.loads(Path("results/recommendation.json").read_text())
    assert (answer["system"], answer["measured_on"]) == ("gazetteer", "validation")
    nerbench("ship", "results", "--out=model")
    assert json.loads(Path("model/nerbench.json").read_text())["train_documents"] == 130
    assert "validation documents that it was chosen on" in Path("model/README.md").read_text()


def test_a_neural_finalist_is_tested_without_training_it_again_and_keeps_its_steps_when_shipped(
    nerbench, toy_corpus, tiny_model, here, without_workers, monkeypatch
):
    monkeypatch.setattr("benchmark.workflows.recommend.race.WORTH_LOADING", 0)
    monkeypatch.setattr("benchmark.workflows.recommend.schedule._CURVE", ())
    monkeypatch.setattr("benchmark.workflows.recommend.schedule._LONGEST", 2)
    options = TINY_TRAINING | {"model": tiny_model("roberta"), "epochs": 8}
    settings = {"systems": "roberta", "recipe": "quick", "set": {"*": options}}
    answer = reports.recommend(toy_corpus, "1h", **settings)
    assert answer.f1 > 0.9 and answer.runs == {"roberta": 2}
    [test], raced = (Store(Path(folder)).load_all() for folder in ("results", "results/race"))
    assert sorted(run.record.counters["train"]["steps"] for run in raced) == [40, 80]
    assert test.record.train_seconds in [run.record.train_seconds for run in raced]
    assert test.has_model and not any(run.has_model for run in raced)
    assert reports.recommend(toy_corpus, "1h", **settings) == answer

    nerbench("--config", test.folder / "config.toml", "--out=plain")
    assert stored_predictions("plain") == stored_predictions("results")
    steps = []
    progress = type("Steps", (Progress,), {"advanced": lambda _, phase, done, total: steps.append(total)})()
    reports.ship("results", "model", progress=progress)
    assert steps[0] == test.identity.step_limit / 5 * 9  # an epoch of 130 documents has 9 steps, and one of 80 has 5


def test_from_python_with_its_own_candidates_to_a_model(tmp_path, here, without_workers, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("systems.candidates._SECONDS_FOR_AN_ENCODER", 1e9)
    documents = toy_documents(100)
    for at in range(0, 100, 10):  # each has a name of its own, so nothing can be learnt about them
        text = f"{documents[at].text} then x{at}y"
        rare = Span(len(documents[at].text) + 6, len(text), "RARE")
        documents[at] = replace(documents[at], text=text, spans=(*documents[at].spans, rare), words=None)
    answer = reports.recommend(write_jsonl(tmp_path / "all.jsonl", documents), 3600, max_train=30, trials=2)
    assert answer.runs.keys() == {"gazetteer", "crf"} and "no time for an encoder" in answer.provisional
    assert reports.recommend("all.jsonl", systems="gazetteer", trials=1, out="other").types_to_label[0] == "RARE"
    assert [mention.text for mention in load_model(reports.ship("results", "model")).tag("we saw Oslo")] == ["Oslo"]
    assert json.loads(Path("model/nerbench.json").read_text())["train_documents"] == 100


def test_times_are_read_as_people_type_them():
    typed = {"90": 90, "90s": 90, "20m": 1200, " 20 Minutes": 1200, "1h30m": 5400, "1.5h": 5400, "50 ms": 0.05, 7: 7}
    assert {given: seconds_in(given, "--time", "s") for given in typed} == typed
    for given in ("", "0", "-5m", "1h30", "soon", "1:30", "5 days", float("nan")):
        with pytest.raises(InputError, match="give a time above 0"):
            seconds_in(given, "--time", "s")


def test_mistakes_get_one_line(nerbench, toy_corpus):
    assert "name the data" in nerbench("recommend", status=2).err
    assert "cannot be raced" in nerbench("recommend", toy_corpus, "--systems=crf,hmm,svm,vote", status=2).err
    assert "above 0" in nerbench("recommend", toy_corpus, "--max-cost=0", status=2).err
    with pytest.raises(InputError, match="takes no folds"):
        reports.recommend(toy_corpus, folds="all")
