import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import safetensors.torch

from benchmark.store.folder import Store
from tests.helpers import stored_predictions, tiny_grid, wait_until

ROOT = Path(__file__).parents[3]

# Forks the command again and again from one warm process. Each fork is killed at its nth step or file operation.
KILL_AND_REPEAT = """
import os, random, signal, sys
import transformers.models.roberta.modeling_roberta, systems.neural.training as training
import benchmark.execution.run, nerbench.main, reports, tests.helpers
import torch._dynamo, systems.splitner.network, systems.splitner.pipeline, systems.combined.distilled

shuffler, kills = random.Random(int(sys.argv[1])), 0
while not os.fork() == 0:
    if (status := os.wait()[1]) != signal.SIGKILL:
        print(kills)
        sys.exit(os.waitstatus_to_exitcode(status))
    kills += 1
    shuffler.random()
left = 5 + shuffler.random() * 90

def deadly(function):
    def call(*arguments, **settings):
        global left
        if (left := left - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return function(*arguments, **settings)
    return call

for name in ("fsync", "replace", "rename", "rmdir"):
    setattr(os, name, deadly(getattr(os, name)))
training.Training.take_step = deadly(training.Training.take_step)
nerbench.compare.print_report = reports.write_report = lambda report, **settings: None
benchmark.execution.run.run_in_workers = tests.helpers.run_in_this_process
sys.exit(nerbench.main.main(sys.argv[2:]))
"""


@pytest.fixture
def held(plugin, tmp_path):
    """A system that writes down each fit, and then waits for the file `go`."""
    fit = f"""
        def fit(self, task):
            import os, time
            with open({str(tmp_path / "fits")!r}, "a") as file:
                print(task.seed, os.getpid(), file=file)
            while not os.path.exists({str(tmp_path / "go")!r}):
                time.sleep(0.05)

        def predict(self, documents):
            return [[] for _ in documents]
    """
    (tmp_path / "fits").touch()
    return plugin("Held", fit)


def fits(tmp_path):
    return [tuple(map(int, line.split())) for line in (tmp_path / "fits").read_text().splitlines()]


def work_done(folder):
    """All that a run records, but for times."""
    return {
        run.folder.name: (
            run.record.counters,
            run.record.notes,
            run.record.chosen,
            [{k: v for k, v in point.items() if not k.endswith("seconds")} for point in run.record.history],
        )
        for run in Store(Path(folder)).load_all()
    }


@pytest.mark.slow
@pytest.mark.parametrize("system", ["msqa-distilled", "splitner-nocharpattern"])
def test_runs_killed_at_random_points_end_as_undisturbed_ones(nerbench, toy_corpus, tiny_model, tmp_path, system):
    grid = [*tiny_grid(toy_corpus, tiny_model, system), "--tune=warmup=0,0.2", "--max-train=32"]
    if system == "msqa-distilled":  # which trains msqa-plus and then a tagger
        grid += ["--set=epochs=3", "--set=student_steps=20", f"--unlabelled={toy_corpus / 'train.jsonl'}"]
    grid += ["--max-validation=8", "--max-test=8"]
    nerbench(*grid, "--out=calm")
    command = [sys.executable, "-c", KILL_AND_REPEAT, "7", *map(str, grid), "--checkpoint-every=0"]
    killed = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert killed.returncode == 0, killed.stderr
    assert int(killed.stdout) >= 5 and "Carrying on" in killed.stderr
    assert stored_predictions("results") == stored_predictions("calm")
    assert work_done("results") == work_done("calm")
    assert not any(tmp_path.glob("results/checkpoints/*")) and not (tmp_path / "results/.writing").exists()


@pytest.mark.usefixtures("without_workers")
def test_a_half_written_checkpoint_gives_way_to_the_one_before(nerbench, toy_corpus, tiny_model, tmp_path, monkeypatch):
    grid = [*tiny_grid(toy_corpus, tiny_model, "msqa"), "--checkpoint-every=0"]
    nerbench(*grid, "--out=calm")
    save_file, stop = safetensors.torch.save_file, random.Random(0).randint(12, 30)

    def interrupting(tensors, path, facts):
        if f"step-{stop:09}" in path.name:
            raise KeyboardInterrupt
        save_file(tensors, path, facts)

    with monkeypatch.context() as patch:
        patch.setattr(safetensors.torch, "save_file", interrupting)
        assert "the same command carries on" in nerbench(*grid, status=130).err
    assert "begun" in nerbench(*grid, "--dry-run").out
    newest = max(tmp_path.glob("results/checkpoints/*/step-*"))
    newest.write_bytes(newest.read_bytes()[:50_000])
    assert f"after step {stop - 2}." in nerbench(*grid).err
    assert stored_predictions("results") == stored_predictions("calm")


@pytest.mark.usefixtures("without_workers")
def test_training_goes_on_when_the_disk_has_no_room_for_checkpoints(nerbench, toy_corpus, tiny_model, monkeypatch):
    def full(tensors, path, facts):
        path.write_bytes(b"part")
        raise OSError(28, "No space left on device")

    grid = tiny_grid(toy_corpus, tiny_model, "roberta")
    monkeypatch.setattr(safetensors.torch, "save_file", full)
    assert "No space left" in nerbench(*grid, "--checkpoint-every=0").err
    assert len(stored_predictions("results")) == 1


@pytest.mark.usefixtures("without_workers")
def test_a_kill_between_the_two_renames_of_force_loses_no_run(nerbench, toy_corpus, monkeypatch):
    arguments = ["--systems=gazetteer", "--dataset", toy_corpus]
    nerbench(*arguments)
    before, rename = stored_predictions("results"), Path.rename

    def dying(path, target):
        if path.name == "new":
            raise KeyboardInterrupt
        return rename(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", dying)
        nerbench(*arguments, "--force", status=130)
    assert not stored_predictions("results")
    nerbench("report")
    assert stored_predictions("results") == before


def test_two_commands_on_one_folder_share_the_runs(start, held, toy_corpus, tmp_path):
    commands = [start("--systems", held, "--dataset", toy_corpus, "--seeds=1,2,3,4", "--force") for _ in range(2)]
    wait_until(lambda: len(fits(tmp_path)) == 2)
    (tmp_path / "go").touch()
    assert [command.wait(120) for command in commands] == [0, 0]
    assert sorted(seed for seed, _ in fits(tmp_path)) == [1, 2, 3, 4]
    assert "seeds 1, 2, 3, 4" in (tmp_path / "results/report.md").read_text()


@pytest.mark.slow
def test_a_command_takes_over_the_run_of_one_that_dies(start, held, toy_corpus, tmp_path):
    first = start("--systems", held, "--dataset", toy_corpus, "--jobs=2")
    wait_until(lambda: fits(tmp_path))
    worker = psutil.Process(fits(tmp_path)[0][1])
    second = start("--systems", held, "--dataset", toy_corpus)
    assert any("waiting for the command" in line for line in second.stderr)
    first.kill()
    wait_until(lambda: len(fits(tmp_path)) == 2)
    (tmp_path / "go").touch()
    assert second.wait(120) == 0
    assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE


def test_a_run_whose_command_is_killed_has_not_failed(start, nerbench, plugin, toy_corpus, tmp_path):
    body = f"""
        def fit(self, task):
            import os
            with open({str(tmp_path / "fits")!r}, "a") as file:
                print(task.seed, os.getpid(), file=file)
            while True:
                task.monitor.progress(1, 1)

        def predict(self, documents):
            return [[] for _ in documents]
    """
    (tmp_path / "fits").touch()
    command = start("--systems", f"gazetteer,{plugin('Busy', body)}", "--dataset", toy_corpus)
    wait_until(lambda: fits(tmp_path) and stored_predictions(tmp_path / "results"))
    worker = psutil.Process(fits(tmp_path)[0][1])
    command.kill()
    wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    said = nerbench("report").out
    assert "has not finished" in said and "failed" not in said


def test_ctrl_c_ends_the_workers_without_a_traceback(start, held, toy_corpus, tmp_path):
    command = start("--systems", f"gazetteer,{held}", "--dataset", toy_corpus, "--jobs=2")
    wait_until(lambda: fits(tmp_path) and stored_predictions(tmp_path / "results"))
    os.killpg(command.pid, signal.SIGINT)
    assert "Traceback" not in command.communicate(timeout=60)[1]
    assert command.returncode == 130 and not psutil.pid_exists(fits(tmp_path)[0][1])
    assert len(stored_predictions(tmp_path / "results")) == 1


def test_workers_score_as_one_process_does_and_a_killed_one_costs_one_run(nerbench, toy_corpus, tiny_model, plugin):
    greedy = plugin("Greedy", "def predict(self, documents):\n    import os\n    os.kill(os.getpid(), 9)\n")
    nerbench(*tiny_grid(toy_corpus, tiny_model, "crf,roberta,hmm,svm"), "--out=alone")
    printed = nerbench(*tiny_grid(toy_corpus, tiny_model, f"{greedy},crf,roberta,hmm,svm"), "--jobs=2", status=1).err
    assert "Greedy (fold 1, seed 1) failed: its worker died with status -9" in printed
    assert stored_predictions("results") == stored_predictions("alone")


def test_no_model_outlives_its_run_or_its_losing_trial(nerbench, toy_corpus, plugin):
    body = """
        import weakref
        alive = weakref.WeakSet()

        class Options:
            rate: int = 0

        def fit(self, task):
            task.monitor.note(f"{len(self.alive)} beside rate {self.options.rate}")
            self.alive.add(self)

        def predict(self, documents):
            places = [d.text.find("Oslo") if self.options.rate == 4 else -1 for d in documents]
            return [[Span(at, at + 4, "LOC")] if at >= 0 else [] for at in places]
    """
    nerbench("--systems", plugin("Counted", body), "--dataset", toy_corpus, "--seeds=1,2", "--tune=rate=1,2,3,4")
    assert [run.record.notes for run in Store(Path("results")).load_all()] == [["1 beside rate 4"]] * 2
