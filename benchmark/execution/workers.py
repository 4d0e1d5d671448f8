"""Handing runs to worker processes, so that nothing a system does can reach the command or another run."""

import logging
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchmark.execution.attempt import Attempt, Status, printed_to
from benchmark.execution.environment import Placement
from benchmark.execution.pool import Inbox, Worker, keep_for_later, meaning, modules_to_load, next_message, take_worker
from benchmark.execution.queue import RunQueue

log = logging.getLogger("nerbench")


def run_in_workers(runs: RunQueue, placements: Sequence[Placement], device: str) -> None:
    """Each placement does one run at a time."""
    free, inbox = list(placements), Inbox()
    busy: dict[Worker, _Assignment] = {}  # the first has been going longest, and its progress is shown
    idle: list[Worker] = []
    shown = None
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        try:
            while busy or runs.waiting:
                while free and runs.has_ready():
                    placement = free.pop(0)
                    assignment = _Assignment(runs.take(), placement, Path(scratch, f"{placement.worker}.log"))
                    backend = assignment.attempt.run.config.backend
                    worker = take_worker(idle, modules_to_load(backend, device))
                    busy[worker] = assignment
                    worker.give(partial(assignment.attempt.carry_out, placement), assignment.output, inbox)
                if (longest := next(iter(busy.values()))) is not shown:
                    runs.show((shown := longest).attempt)
                worker, message = next_message(inbox)
                if worker in busy and (status := _handle(message, busy[worker], runs, busy[worker] is shown)):
                    assignment = busy.pop(worker)
                    free.append(assignment.placement)
                    idle.append(worker)
                    runs.settle(assignment.attempt, status)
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
