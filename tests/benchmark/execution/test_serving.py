import json
from pathlib import Path

import pytest

from benchmark.store.stored import load_run
from tests.helpers import ROOT, read_scores, stored_predictions, tiny_grid, toy_documents, verdict

# It books its time and does not spend it, so that the tests do not depend on the machine.
BOOKING = """
def fit(self, task):
    self.monitor, self.inner = task.monitor, Gazetteer()
    self.inner.fit(task)
def predict(self, documents):
    self.monitor.add_seconds({call} + 100 * len(documents))
    return self.inner.predict(documents)
"""
pytestmark = pytest.mark.usefixtures("without_workers")


def serving(system, folder="results"):
    [row] = read_scores(folder, type="micro", label=system)
    return row


def test_latency_is_of_single_documents_and_speed_and_money_of_batches(nerbench, plugin, toy_corpus):
    command = ["--systems", f"{plugin('Slow', BOOKING.format(call=600))},gazetteer", "--dataset", toy_corpus]
    printed = nerbench(*command).out
    row = serving("Slow")
    assert float(row["p50_ms"]) == float(row["p95_ms"]) == 700_000
    assert float(row["documents_per_second"]) == pytest.approx(30 / (600 + 100 * 30), rel=1e-3)
    assert (row["cost_per_1000"], row["model_bytes"], row["shared_device"]) == ("", "", "0")
    assert "p50 (ms)" in printed and "700,00" in printed and "ms a document" in verdict()
    assert Path("results/figures/toy-serving.pdf").exists()

    before = stored_predictions("results")
    assert "0 to do" in nerbench(*command, "--price-per-hour=3.6").err
    assert float(serving("Slow")["cost_per_1000"]) == pytest.approx(120, rel=1e-3)
    assert "3.6 an hour" in Path("results/tables/toy-serving.md").read_text()
    assert stored_predictions("results") == before


def test_a_model_is_as_large_as_its_files(nerbench, toy_corpus, tiny_model):
    nerbench(*tiny_grid(toy_corpus, tiny_model, "roberta,crf"), "--set=epochs=1", "--keep-models")
    for system, file in (("roberta", "model.safetensors"), ("crf", "model.crfsuite")):
        [folder] = Path("results").glob(f"runs/toy/{system}/*")
        size = load_run(folder).record.serving.model_bytes
        assert size == pytest.approx((folder / "model" / file).stat().st_size, rel=0.05)


def test_a_vote_costs_what_its_members_do_together(nerbench, plugin, toy_corpus):
    members = [plugin(name, BOOKING.format(call=call)) for name, call in (("A", 100), ("B", 200), ("C", 300))]
    nerbench("--systems", ",".join([*members, "vote"]), "--dataset", toy_corpus)
    assert float(serving("vote (A + B + C)")["p50_ms"]) == 900_000


def test_a_server_is_not_asked_again_and_its_tokens_are_the_cost(nerbench, chat_server, toy_corpus):
    prices = ["--set=price_in=1000000", "--set=price_out=0", "--price-per-hour=99"]
    server = [f"--set=base_url={chat_server.url}", "--set=model=toy"]
    nerbench("--systems=llm", "--dataset", toy_corpus, *server, *prices)
    [record] = [load_run(folder).record for folder in Path("results").glob("runs/*/*/*")]
    assert len(chat_server.requests) == len({document.text for document in toy_documents(30, seed=2)})
    assert record.cost_per_1000 == pytest.approx(1000 * record.counters["predict"]["tokens_in"] / 30)
    assert sum(record.serving.latencies) == pytest.approx(record.counters["predict"]["latency"], abs=1e-4)


def test_times_from_a_shared_device_are_flagged(nerbench, toy_corpus):
    assert "shared device" in nerbench("--systems=gazetteer", "--dataset", toy_corpus, "--jobs=2").out
    assert serving("gazetteer")["shared_device"] == "1"


def test_a_system_that_cannot_be_timed_keeps_its_scores(nerbench, plugin, toy_corpus):
    body = "def predict(self, documents):\n    assert len(documents) > 1\n    return [[] for _ in documents]"
    assert "could not be measured" in nerbench("--systems", plugin("Bulk", body), "--dataset", toy_corpus).err
    assert (serving("Bulk")["p50_ms"], serving("Bulk")["f1"]) == ("", "0.0")


def test_runs_of_an_earlier_release_show_none(nerbench):
    [released] = {path.parent for path in ROOT.glob("tests/released/format-1/**/runs")}
    described = json.loads(nerbench("report", released, "--out=report", "--json").out)
    assert {row["serving"] for comparison in described["comparisons"] for row in comparison["systems"]} == {None}
    assert {row["p50_ms"] for row in read_scores("report")} == {""} and not list(Path("report").glob("*/*serving*"))
