"""Submitting jobs to Slurm as arrays, through submitit."""

import logging
import math
import pickle
import re
import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark.errors import InputError
from benchmark.execution import machine
from benchmark.execution.attempt import Job
from benchmark.experiment import Experiment
from benchmark.files import slug, write_whole

log = logging.getLogger("nerbench")

_LARGEST_ARRAY = 1000  # Slurm's default limit
_REQUEUES = 20  # after running out of time
_DEFAULTS = {"job-name": "nerbench", "time": "12:00:00"}
_TIME = re.compile(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?")


class Slurm:
    def __init__(self, experiment: Experiment) -> None:
        options = sbatch_options(experiment)
        limit = minutes(options.pop("time"))  # submitit reckons with it, to tell a time-out from pre-emption
        try:
            import submitit
        except ImportError as error:
            raise InputError("--slurm needs submitit, which nerbench's extra 'slurm' installs") from error
        self._folder, self._device = experiment.out.resolve() / "slurm", experiment.device
        try:
            self._executor = submitit.SlurmExecutor(self._folder, max_num_timeout=_REQUEUES)
        except RuntimeError as error:
            raise InputError("--slurm: this machine has no Slurm commands; run it on a login node") from error
        self._executor.update_parameters(
            time=limit,
            array_parallelism=experiment.jobs if "jobs" in experiment.model_fields_set else _LARGEST_ARRAY,
            stderr_to_stdout=True,
            additional_parameters=options,
        )

    def submit(self, jobs: Sequence[Job]) -> list[str]:
        from submitit.core.utils import FailedJobError

        ids: list[str] = []
        try:
            tasks = self._tasks(jobs)
            for at in range(0, len(tasks), _LARGEST_ARRAY):
                ids += [task.job_id for task in self._executor.submit_array(tasks[at : at + _LARGEST_ARRAY])]
        except FailedJobError as error:
            raise InputError(f"--slurm: {' '.join(str(error).split())}") from error
        except OSError as error:
            raise InputError(f"{self._folder}: cannot write the jobs there: {error.strerror}") from error
        return ids

    def _tasks(self, jobs: Sequence[Job]) -> list["_Task"]:
        """A system's jobs share one file, as they share most of their documents."""
        plans: dict[Path, list[Job]] = defaultdict(list)
        submission, tasks = uuid.uuid4().hex[:12], []
        for job in jobs:
            path = self._folder / f"plan-{submission}-{slug(job.run.setup.identity.system)}.pkl"
            tasks.append(_Task(path, len(plans[path]), self._device))
            plans[path].append(job)
        for path, plan in plans.items():
            write_whole(path, pickle.dumps(plan))
        return tasks


def check_sbatch(experiment: Experiment) -> None:
    if experiment.sbatch and not experiment.slurm:
        raise InputError("--sbatch is for Slurm; add --slurm")
    minutes(sbatch_options(experiment)["time"])


def sbatch_options(experiment: Experiment) -> dict[str, Any]:
    given = {name.lower().lstrip("-").replace("_", "-"): str(value) for name, value in experiment.sbatch.items()}
    for name, value in given.items():
        if not re.fullmatch(r"[a-z-]+", name) or not value.isprintable():
            raise InputError(f"--sbatch: {f'{name}={value}'!r} is no option of sbatch")
    asks_for_gpus = any(name.startswith(("gpus", "gres")) for name in given)
    gpus = {} if asks_for_gpus or experiment.device.lower() == "cpu" else {"gpus-per-node": "1"}
    cores = {} if "cpus-per-gpu" in given else {"cpus-per-task": "4"}
    return _DEFAULTS | cores | gpus | {name: value.lower() == "true" or value for name, value in given.items()}


def minutes(time: str) -> int:
    """Reads a time limit in any of Slurm's notations."""
    if not (match := _TIME.fullmatch(str(time))):
        raise InputError(f"--sbatch time={time}: give minutes, HH:MM:SS or DAYS-HH")
    days, *parts = match.groups()
    units = (3600, 60, 1) if days or parts[2] else (60, 1, 0)
    seconds = int(days or 0) * 86400 + sum(int(part or 0) * unit for part, unit in zip(parts, units, strict=True))
    return math.ceil(seconds / 60)


@dataclass(frozen=True)
class _Task:
    plan: Path
    index: int
    device: str

    def __call__(self) -> None:
        log.setLevel(logging.INFO)
        log.handlers = [logging.StreamHandler()]
        job: Job = pickle.loads(self.plan.read_bytes())[self.index]
        log.info(job.run.title)
        ending = job.attempt(machine.choose_device(self.device), lambda phase, done, total: None)
        if ending.status == "busy":  # waiting for it would keep a GPU idle
            log.info("Another command is doing this run.")
        elif ending.status == "failed":
            raise SystemExit(1)

    def checkpoint(self) -> Any:
        """submitit requeues this when the task is pre-empted or out of time."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)
