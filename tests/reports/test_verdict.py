"""What the verdict owns up to, and `report --json`."""

import json
import re
from pathlib import Path

import pytest

from tests.helpers import read_scores, toy_documents, verdict, without_times, write_jsonl

# Misses the mentions of some documents: those of its `blind` lines, or by chance.
PARTIAL = """
class Options:
    blind: int = 0
    keeps: float = 1.0
    unsteady: float = 0.0

def fit(self, task):
    self.inner = Gazetteer()
    self.inner.fit(task)
    self.keeps = self.options.keeps - self.options.unsteady * (task.seed % 2)

def predict(self, documents):
    found = self.inner.predict(documents)
    return [[s for s in f if at >= self.options.blind and random.random() < self.keeps] for at, f in enumerate(found)]
"""


@pytest.fixture
def against_gazetteer(nerbench, plugin, toy_corpus):
    name = plugin("Partial", PARTIAL)
    return lambda *arguments: nerbench("--systems", f"gazetteer,{name}", "--dataset=toy", *arguments)


def edit_lines(path, change):
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    path.write_text("\n".join(json.dumps(line | change(at, line)) for at, line in enumerate(lines)))


def test_json_has_the_pairs_of_the_table_as_fractions(against_gazetteer, nerbench):
    against_gazetteer("--set=blind=15", "--seeds=1,2")
    [comparison] = json.loads(nerbench("report", "--json").out)["comparisons"]
    [pair] = comparison["pairs"]
    f1 = {row["label"]: float(row["f1"]) for row in read_scores("results", type="micro")}
    assert (pair["first"], pair["second"], pair["significant"]) == ("gazetteer", "Partial", True)
    assert 0 < pair["low"] < pair["difference"] == pytest.approx(f1["gazetteer"] - f1["Partial"]) and pair["p"] < 0.05
    assert f"{100 * pair['low']:.2f} to {100 * pair['high']:.2f}" in verdict()


def test_a_lead_that_rests_on_one_group_is_noise_once_groups_are_named(against_gazetteer, toy_corpus):
    for split in ("train", "dev", "test"):
        edit_lines(toy_corpus / f"{split}.jsonl", lambda at, _, split=split: {"meta": {"Site": f"{split}{at // 10}"}})
    assert "is beyond noise" in against_gazetteer("--set=blind=10", "--seeds=1,2").out
    said = against_gazetteer("--set=blind=10", "--seeds=1,2", "--group=site")
    assert (
        "0 to do" in said.err and "could be noise" in said.out and "No lead can be shown on 3 test groups" in said.out
    )
    assert "groups of documents are resampled" in Path("results/tables/toy-significance.md").read_text()


def test_an_unsettled_lead_gets_its_cause_and_a_remedy(against_gazetteer):
    few_documents = against_gazetteer("--set=blind=1", "--seeds=1,2,3", "--out=a").out
    assert re.search(r"from the choice of test documents\.\s+If the lead holds, about \d+ more test", few_documents)
    few_seeds = against_gazetteer("--set=unsteady=0.6", "--seeds=1,2,3", "--out=b").out
    assert re.search(r"from the spread between seeds\.\s+If the lead holds, about \d+ more seed", few_seeds)


def test_a_lead_that_fails_only_the_correction_is_no_reason_to_take_the_faster_system(nerbench, plugin, toy_corpus):
    name, rows = plugin("Partial", PARTIAL), {"slow": (0, 1.0), "middling": (1, 0.1), "quick": (6, 0.001)}
    variants = "".join(f"{row} = {{ system = '{name}', blind = {blind} }}\n" for row, (blind, _) in rows.items())
    Path("job.toml").write_text(f"dataset = 'toy'\nsystems = {list(rows)}\n[variants]\n{variants}")
    nerbench("--config=job.toml", "--seeds=1,2")
    for row, (_, seconds) in rows.items():
        for path in Path("results/runs/toy", row).glob("*/run.json"):
            record = json.loads(path.read_text())
            record["serving"]["latencies"] = [seconds] * len(record["serving"]["latencies"])
            path.write_text(json.dumps(record))
    [comparison] = json.loads(nerbench("report", "--json").out)["comparisons"]
    [pair] = [p for p in comparison["pairs"] if p["first"].startswith("slow") and p["second"].startswith("quick")]
    assert pair["p"] < 0.05 and not pair["significant"]
    said = " ".join(nerbench("report").out.split())
    assert "Its lead over quick passes the test alone, but not once all 3 pairs are allowed for." in said
    assert "If speed matters, middling is 10 times as fast." in said

    [comparison] = json.loads(nerbench("report", "--json", "--ours=quick").out)["comparisons"]
    assert [pair["tested"] for pair in comparison["pairs"]] == [False, True, True]
    assert "quick is" in comparison["verdict"] and "points behind slow" in comparison["verdict"]
    assert "Only the pairs with quick are tested" in Path("results/tables/toy-comparison.tex").read_text()
    assert "did you mean 'quick'" in nerbench("report", "--ours=quik", status=2).err


@pytest.mark.parametrize("flags", [["--set=blind=25"], ["--set=blind=25", "--systems=hmm", "--sizes=5"]])
def test_what_is_random_and_was_done_once_beats_nothing(against_gazetteer, flags):
    said = against_gazetteer(*flags).out
    assert re.search("one seed cannot show|tie for the highest", said)
    assert "To measure it, run the main command with --seeds 1,2,3" in " ".join(said.split())
    assert not re.search(r"beyond noise|Use \w|\^", said)
    [table] = Path("results/tables").glob("*comparison.tex")
    printed = re.sub("(?m)^%.*", "", table.read_text())
    assert "was not measured" in printed and not re.search(r"\^|superscript", printed)


def test_folds_are_repeated_trainings_and_deterministic_systems_need_none(nerbench, plugin, tmp_path):
    write_jsonl(tmp_path / "toy.jsonl", toy_documents(100))
    name = plugin("Partial", PARTIAL)
    said = nerbench(f"--systems=gazetteer,{name}", "--dataset=toy.jsonl", "--set=keeps=0.4", "--folds=all").out
    assert "Use gazetteer." in said and "is beyond noise" in said and "one seed" not in said
    said = nerbench("--systems=gazetteer,hmm", "--dataset=toy.jsonl", "--max-test=10", "--types=PER", "--out=once").out
    assert json.loads(nerbench("report", "once", "--json").out)["comparisons"][0]["pairs"][0]["tested"]
    printed = re.sub("(?m)^%.*", "", Path("once/tables/toy-comparison.tex").read_text())
    assert "(10 of 20 test documents)" in said and "(10 of 20 test documents)" in printed
    assert "Types were selected or renamed, to PER." in printed


def test_a_lower_cased_copy_is_no_second_corpus(nerbench, tmp_path):
    for name, seed in {"one": 0, "lower": 0, "other": 1}.items():
        corpus = write_jsonl(tmp_path / f"{name}.jsonl", toy_documents(50, seed=seed, clauses=8))
        edit_lines(corpus, lambda _, line, name=name: {"text": line["text"].lower()} if name == "lower" else {})
    said = nerbench("--systems=gazetteer,hmm", "--dataset=one.jsonl", "--dataset=lower.jsonl").out
    assert "Averaged" not in said and "lower and one share their documents" in Path("results/report.md").read_text()
    nerbench("--systems=gazetteer,hmm", "--dataset=other.jsonl")
    assert "Averaged over 2 corpora" in nerbench("report", "--dataset=one,other").out

    nerbench("--systems=svm", "--dataset=one.jsonl", "--trials=2")
    nerbench("--systems=svm", "--dataset=other.jsonl")
    assert "on every corpus: svm, svm (2 trials)." in " ".join(nerbench("report", "--dataset=one,other").out.split())


def test_only_the_fewest_documents_get_the_caveat_that_names_the_flag(against_gazetteer):
    grid = ["--set=keeps=0.2", "--budgets=20", "--seeds=1,2,3"]
    fewest = against_gazetteer(*grid, "--subsets=fewest").out
    assert "is beyond noise" in fewest and re.search(r"seeds shared \d+% of their data.*--subsets random", fewest)
    drawn = against_gazetteer(*grid).out
    assert "drawn at random" in drawn and "--subsets" not in drawn
    assert {"toy-budgets.md", "toy-budgets-random.md"} < {path.name for path in Path("results/tables").iterdir()}


def test_a_capped_run_is_not_called_all_the_data(against_gazetteer, monkeypatch):
    legends = []
    monkeypatch.setattr("reports.figures.charts.add_legend", lambda figure, handles, labels: legends.extend(labels))
    against_gazetteer("--budgets=5,full", "--max-train=20")
    against_gazetteer("--budgets=5")
    assert "| max-train 20 |" in re.sub(" +", " ", Path("results/tables/toy-budgets-random.md").read_text())
    assert "all training" not in Path("results/report.md").read_text()
    assert "level lines: max-train 20" in legends and "all training" not in str(legends)


@pytest.mark.parametrize(("scores", "is_flagged"), [([0.1, 0.3, 0.4, 0.5], True), ([0.1, 0.4, 0.5, 0.505], False)])
def test_a_validation_score_that_was_still_climbing_is_flagged(nerbench, plugin, toy_corpus, scores, is_flagged):
    record = f"fit(task)\n    for step, f1 in enumerate({scores}, 1):\n        task.monitor.record(step, macro_f1=f1)"
    said = nerbench("--systems", plugin("Slow", PARTIAL.replace("fit(task)", record)), "--dataset=toy").out
    assert ("Slow: its validation score was still climbing in 1 of 1 run" in said) == is_flagged


def test_faults_of_the_data_are_said_before_the_run_and_in_the_verdict(nerbench, tmp_path):
    train, test = toy_documents(30, clauses=8), toy_documents(10, seed=1, clauses=8)
    for name, documents in {"train": train, "dev": test[:1], "test": [*test[1:], *train[:3]], "more": test}.items():
        write_jsonl(tmp_path / f"toy/{name}.jsonl", documents)
    changes = {0: lambda line: {"spans": [{"start": 0, "end": 2, "type": "ORG"}]}}
    changes[11] = lambda line: {"text": line["text"] + " again"}
    edit_lines(tmp_path / "toy/test.jsonl", lambda at, line: changes[at](line) if at in changes else {})
    said = nerbench("--systems=gazetteer", "--dataset=toy").err
    for fault in (
        "mentions of ORG, and training has none",
        "2 test texts have a duplicate",
        "1 more a near",
        "more.json",
    ):
        assert said.count(fault) == 1 and fault in verdict()


def test_categories_in_a_field_called_group_change_nothing(nerbench, tmp_path):
    corpus = write_jsonl(tmp_path / "toy.jsonl", toy_documents(100))
    command = ["--systems=gazetteer,hmm", "--dataset=toy.jsonl", "--max-train=5"]
    plain = nerbench(*command, "--out=plain").out
    edit_lines(corpus, lambda at, _: {"group": ["news", "blog"][at % 2]})
    assert without_times(nerbench(*command).out) == without_times(plain)


def test_shared_and_uneven_groups_are_warned_of(nerbench, toy_corpus):
    for split in ("train", "dev", "test"):
        edit_lines(toy_corpus / f"{split}.jsonl", lambda at, _: {"id": at, "site": max(at, 70)})
    assert "group" not in nerbench("--systems=hmm", "--dataset=toy", "--group=id").err
    shared = nerbench("--systems=hmm", "--dataset=toy", "--group=site").err
    assert "shares 1 group with training" in shared and "a test set is a single group" in shared
    uneven = nerbench("--systems=hmm", "--dataset=toy/train.jsonl", "--group=site", "--sizes=30", "--folds=all").out
    assert "folds of 2 to 71 documents" in uneven and "fewer than --sizes asks for" in uneven
