"""Handing runs to worker processes, so that nothing a system does can reach the command or another run."""

import logging
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchmark.execution.attempt import Attempt, Status, printed_to
from benchmark.execution.environment import Placement
from benchmark.execution.pool import (
    Inbox,
    Worker,
    keep_for_later,
    meaning,
    modules_to_load,
    take_worker,
    wait_for_message,
)
from benchmark.execution.queue import RunQueue

log = logging.getLogger("nerbench")


def run_in_workers(runs: RunQueue, placements: Sequence[Placement], device: str) -> None:
    """Each placement does one run at a time."""
    free, inbox = list(placements), Inbox()
    busy: dict[Worker, _Assignment] = {}  # the first has been going longest, and its progress is shown
    idle: list[Worker] = []
    shown = None

    def settle(worker: Worker, status: Status) -> None:
        assignment = busy.pop(worker)
        free.append(assignment.placement)
        idle.append(worker)
        runs.settle(assignment.attempt, status)

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        try:
            while busy or runs.has_ready():
                while free and runs.has_ready():
                    placement = free.pop(0)
                    assignment = _Assignment(runs.take(), placement, Path(scratch, f"{placement.worker}.log"))
                    backend = assignment.attempt.run.config.backend
                    worker = take_worker(idle, modules_to_load(backend, device))
                    busy[worker] = assignment
                    worker.give(partial(assignment.attempt.carry_out, placement), assignment.output, inbox)
                if (longest := next(iter(busy.values()))) is not shown:
                    runs.show((shown := longest).attempt)
                found = wait_for_message(inbox)
                given = busy.get(found[0]) if found else None
                if found and given and (status := _handle(found[1], given, runs, given is shown)):
                    settle(found[0], status)
                for worker in [worker for worker in busy if busy[worker].attempt.deadline < time.monotonic()]:
                    worker.stop()
                    settle(worker, Status("cut off"))
        finally:
            for worker in busy:
                worker.stop()
            keep_for_later(idle)


@dataclass(frozen=True)
class _Assignment:
    attempt: Attempt
    placement: Placement
    output: Path  # takes what the run prints


def _handle(message: tuple[Any, ...], assignment: _Assignment, runs: RunQueue, is_shown: bool) -> Status | None:
    """Gives the run's status if this message ends it."""
    match message:
        case ("done", Status() as status):
            return status
        case ("log", level, text):
            log.log(level, text)
        case ("progress", phase, done, total) if is_shown:
            runs.progress.advanced(phase, done, total)
        case ("interrupted",):
            raise KeyboardInterrupt
        case ("refused", reason):
            return assignment.attempt.failed(reason, f"{reason}\n")
        case ("died", code):
            reason = f"its worker died with status {code}{meaning(code)}"
            return assignment.attempt.failed(reason, f"{printed_to(assignment.output)}{reason}\n")
    return None
