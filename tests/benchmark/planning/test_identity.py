"""What names a run, and what is recorded so that it can be repeated."""

import json
import shutil
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest

from benchmark import Experiment, Progress, run
from benchmark.planning.plan import plan_runs
from benchmark.planning.rerun import config_file
from benchmark.store.folder import Store
from tests.helpers import SILENT, read_scores, write_squad

TWO = """
from benchmark import System
from systems.classical.gazetteer import Gazetteer

class A(Gazetteer):
    class Options:
        ignore_case: bool = False

class B(A):
    def predict(self, documents):
        return [[] for _ in documents]
"""


def keys(experiment):
    return [planned.record.identity.key for planned in plan_runs(experiment)]


def test_a_variant_pointed_at_another_class_is_another_run(nerbench, toy_corpus):
    Path("two.py").write_text(TWO)
    for name in "AB":
        Path("job.toml").write_text(f'dataset = "toy"\nsystems = "mine"\nvariants.mine.system = "two.py:{name}"')
        assert "1 to do" in nerbench("--config=job.toml").err
    scores = {row["label"]: row["f1"] for row in read_scores("results", type="micro")}
    assert scores == {"mine (A)": "1.0", "mine (B)": "0.0"}


def test_a_variant_pointed_at_another_built_in_system_is_another_run(tiny_model):
    def key(system):
        return keys(Experiment(systems="x", variants={"x": {"system": system, "model": tiny_model("bert")}}))

    assert key("tagqa") == key("tagqa") != key("single-seqtag")
    assert key("bert") != key("longformer")


def test_an_installed_plugins_version_and_code_name_its_runs(tmp_path, monkeypatch):
    def install(release, helper):
        site = tmp_path / f"site-{len(list(tmp_path.iterdir()))}"
        (info := site / f"kit-{release}.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: kit\nVersion: {release}\n")
        (info / "entry_points.txt").write_text("[nerbench.systems]\nkit = nerbench_kit:A\n")
        (site / "nerbench_kit").mkdir()
        (site / "nerbench_kit/__init__.py").write_text(TWO)
        (site / "nerbench_kit/helper.py").write_text(helper)
        with monkeypatch.context() as patch:
            patch.syspath_prepend(site)
            try:
                return keys(Experiment(systems="kit"))[0]
            finally:
                del sys.modules["nerbench_kit"]

    first, same, *changed = install("1.0", ""), install("1.0", ""), install("1.1", ""), install("1.0", "x = 1")
    assert first == same and first not in changed


def test_pass_tokens_names_no_run(tiny_model):
    def key(**options):
        return keys(Experiment(systems="roberta", set={"roberta": {"model": tiny_model("roberta"), **options}}))

    assert key() == key(pass_tokens=64) != key(window=64)


@pytest.mark.slow
def test_a_run_loads_the_commit_in_its_key_though_the_branch_has_moved(
    start, toy_corpus, tiny_model, tmp_path, plugin, monkeypatch
):
    repository, old, new = tmp_path / "hub/models--lab--tiny", "a" * 40, "b" * 40
    shutil.copytree(tiny_model("roberta"), repository / "snapshots" / old)
    shutil.copytree(tiny_model("bert"), repository / "snapshots" / new)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(old)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    mover = plugin(
        "Mover", f"def fit(self, task):\n    open({str(repository / 'refs/main')!r}, 'w').write({new!r})\n{SILENT}"
    )
    command = start(
        "--systems", f"{mover},roberta", "--dataset=toy", "--set=model=lab/tiny", "--set=epochs=1", "--keep-models"
    )
    assert command.wait(120) == 0, command.stderr.read()
    [folder] = tmp_path.glob("results/runs/toy/roberta/*")
    assert json.loads((folder / "run.json").read_text())["resources"] == {"model": f"lab/tiny@{old}"}
    assert json.loads((folder / "model/config.json").read_text())["model_type"] == "roberta"
    assert tomllib.loads((folder / "config.toml").read_text())["set"]["roberta"]["model"] == f"lab/tiny@{old}"


def test_a_model_folder_that_changes_after_planning_fails_its_run(toy_corpus, tiny_model, tmp_path):
    model = Path(shutil.copytree(tiny_model("bert"), tmp_path / "model"))

    class Editing(Progress):
        def run_started(self, title, done, total):
            (model / "notes.txt").write_text("edited")

    settings = {"bert": {"model": str(model), "epochs": 1}}
    experiment = Experiment(systems="hmm,bert", dataset=toy_corpus, set=settings, out=tmp_path / "out")
    assert run(experiment, Editing()).failed == [
        "bert (fold 1, seed 1) failed: its model has changed since the runs were planned"
    ]


def test_a_run_records_the_libraries_that_it_used(nerbench, toy_corpus):
    nerbench("--systems=crf,svm", "--dataset", toy_corpus)
    crf, svm = (stored.record.environment for stored in Store(Path("results")).load_all())
    assert (crf["python-crfsuite"], svm["scikit-learn"]) == (version("python-crfsuite"), version("scikit-learn"))
    assert crf["nerbench"] == version("nerbench") and "torch" not in crf


@pytest.mark.parametrize(
    "command",
    [
        "--systems=crf,two.py:A --dataset=toy --seeds=2,3 --budgets=0,3,full --tune=l2=0.1,1 --max-test=9 --types=PER",
        "--systems=hmm --train=toy/train.jsonl --test=toy/test.jsonl --rename=PER=X --questions=toy/questions.toml",
        "--systems=svm --folds=4 --set=c=0.5",
        "--config=job.toml --budgets=2,full --set=model=tiny --set=epochs=1 --set=window=none --set=msqa.batch_size=2",
        "--config=job.toml --budgets=2 --set=model=tiny --set=msqa.epochs=2 --set=batch_size=4 --tune=lr=1e-4,1e-3",
        "--systems=msqa-distilled,hmm --dataset=toy --set=model=tiny --set=epochs=1 --unlabelled=toy/dev.jsonl",
        "forgetting --dataset=toy --set=model=tiny --set=epochs=1 --squad-dev=squad.json --squad-questions=3",
    ],
)
def test_each_runs_config_plans_that_run_alone_from_any_folder(nerbench, toy_corpus, tiny_model, command, monkeypatch):
    def note_settings(queue, placements, device):
        for number, attempt in enumerate(queue.waiting):
            Path(f"{number}.toml").write_text(config_file(attempt.run.rerun))
            planned[Path(f"{number}.toml").resolve()] = attempt.run.record.identity.key

    Path("two.py").write_text(TWO)
    Path("job.toml").write_text(
        'dataset = "toy"\nsystems = "msqa,roberta,fast"\nvariants.fast = {system = "msqa", lr = 1}'
    )
    shutil.copytree(tiny_model("roberta"), "tiny")
    write_squad(Path("squad.json"))
    planned = {}
    monkeypatch.setattr("benchmark.execution.run.run_in_workers", note_settings)
    nerbench(*command.split())
    monkeypatch.chdir(toy_corpus)
    assert planned and {path: keys(Experiment.from_toml(path)) for path in planned} == {
        p: [k] for p, k in planned.items()
    }


def test_a_stored_config_repeats_the_predictions(nerbench, toy_corpus):
    nerbench("--systems=svm", "--dataset=toy", "--budgets=3", "--seeds=5", "--set=c=2")
    [folder] = Path("results").glob("runs/*/*/*")
    nerbench("--config", folder / "config.toml", "--out=again")
    assert (
        Path("again", *folder.parts[1:], "predictions.jsonl").read_text() == (folder / "predictions.jsonl").read_text()
    )
