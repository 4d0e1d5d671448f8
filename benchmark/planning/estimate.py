"""What runs will cost, found without training."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from benchmark.execution import machine
from benchmark.execution.slurm import check_sbatch
from benchmark.experiment import Experiment
from benchmark.planning.checks import check_systems
from benchmark.planning.plan import Run, plan_runs
from benchmark.store.folder import Store
from benchmark.system import PlansWork, Workload

log = logging.getLogger("nerbench")

_LONG_JOB_SECONDS = 30 * 60
_FEW_OPERATIONS = 1e13  # minutes on any CPU, so not worth timing one for


@dataclass(frozen=True)
class Forecast:
    title: str
    state: Literal["stored", "begun", "to do"]
    work: Workload | None  # None if it is stored, or its system cannot tell
    seconds: float | None


@dataclass(frozen=True)
class DryRun:
    forecasts: list[Forecast]
    hardware: str
    side_by_side: int  # runs that each have such a device


def dry_run(experiment: Experiment) -> DryRun:
    """Checks the experiment as `run` does, and writes nothing."""
    check_sbatch(experiment)
    runs, store = plan_runs(experiment), Store(experiment.out)
    device = machine.choose_device(experiment.device)
    pending = [run for run in runs if experiment.force or not store.find(run.setup)]
    check_systems(pending)
    works = dict(zip(map(id, pending), _workloads(pending), strict=True))
    forecasts = []
    for run in runs:
        if id(run) not in works:
            forecasts.append(Forecast(run.title, "stored", None, None))
            continue
        work, is_begun = works[id(run)], store.checkpoint_folder(run.setup).exists()
        seconds = _seconds(work, device) if work else None
        forecasts.append(Forecast(run.title, "begun" if is_begun else "to do", work, seconds))
    devices = {share.device for share in machine.share_out(device, experiment.jobs)}
    return DryRun(forecasts, machine.describe_environment(device)["hardware"], min(len(devices), len(pending) or 1))


def warn_if_long_on_cpu(runs: Sequence[Run]) -> None:
    works = [work for work in _workloads(runs) if work]
    if sum(sum(_operations(work)) for work in works) < _FEW_OPERATIONS:
        return
    if (seconds := sum(_seconds(work, "cpu") for work in works)) > _LONG_JOB_SECONDS:
        trained, predicted = sum(w.tokens_trained for w in works), sum(w.tokens_predicted for w in works)
        quick = "--recipe quick is already on" if runs[0].setup.recipe == "quick" else "try --recipe quick"
        log.warning(
            f"this is a long job for a CPU: up to {trained:,} tokens to train on and {predicted:,} to predict, "
            f"roughly {duration(seconds)} here. To shorten it, use --max-train, --max-validation and "
            f"--max-test; {quick}."
        )


def duration(seconds: float) -> str:
    for unit, size, most in [("seconds", 1, 120), ("minutes", 60, 120), ("hours", 3600, 72)]:
        if seconds < most * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds / 86400:.0f} days"


def _workloads(runs: Sequence[Run]) -> list[Workload | None]:
    # Folds and seeds are about one size, so one run stands for all, and the corpus is tokenized less.
    known: dict[tuple[int, int | None], Workload | None] = {}
    cached: set[str] = set()
    works = []
    for run in runs:
        if (kind := (id(run.config), run.setup.identity.budget)) not in known:
            known[kind] = _workload(run)
        if work := known[kind]:
            first_time = sum(tokens for name, tokens in work.tokens_trained_once.items() if name not in cached)
            cached.update(work.tokens_trained_once)
            work = replace(work, tokens_trained=work.tokens_trained + first_time)
        works.append(work)
    return works


def _workload(run: Run) -> Workload | None:
    budget = run.setup.identity.budget
    trials = run.config.trials(budget)
    system = run.config.create(budget, trials[0])
    if not (run.can_work and isinstance(system, PlansWork)):
        return None
    work = system.workload(run.task, run.split.test)
    if not run.setup.identity.grid:
        return work
    # Every trial is scored on validation, and only the winner reads the test set.
    testing = work.tokens_predicted - system.workload(run.task, ()).tokens_predicted
    trial = system.workload(run.task, run.task.validation)
    return replace(
        work,
        steps=len(trials) * trial.steps,
        tokens_trained=len(trials) * trial.tokens_trained,
        tokens_predicted=len(trials) * trial.tokens_predicted + testing,
    )


def _operations(work: Workload) -> tuple[int, int]:
    """In training and in prediction."""
    return 6 * work.parameters * work.tokens_trained, 2 * work.parameters * work.tokens_predicted


def _seconds(work: Workload, device: str) -> float:
    training, prediction = _operations(work)
    return training / machine.speed(device, training=True) + prediction / machine.speed(device, training=False)
