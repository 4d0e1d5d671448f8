"""What a Slurm task asks for."""

import math
import re
from typing import Any

from benchmark.errors import InputError
from benchmark.experiment import Experiment

_DEFAULTS = {"job-name": "nerbench", "time": "12:00:00"}
_TIME = re.compile(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?")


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
