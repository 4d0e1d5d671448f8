"""An experiment's jobs: which comes next, and how those before it ended."""

import logging
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchmark.execution.attempt import Ending, Job

log = logging.getLogger("nerbench")


class Progress:
    """Told how an experiment is getting on. This base shows nothing."""

    def run_started(self, title: str, done: int, total: int) -> None:
        pass

    def advanced(self, phase: str, done: int, total: int) -> None:
        pass


@dataclass(frozen=True)
class Outcome:
    """Run folders made now and found already stored, and a message for each failed run."""

    finished: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    submitted: list[str] = field(default_factory=list)  # Slurm's ids


class RunQueue:
    def __init__(self, jobs: Iterable[Job], outcome: Outcome, progress: Progress) -> None:
        self.waiting = deque(jobs)
        self.outcome, self.progress = outcome, progress
        self._total, self._done = len(self.waiting), 0

    def take(self) -> Job:
        if (job := self.waiting.popleft()).waits:
            log.info(f"{job.run.title}: waiting for the command that is doing it")
        return job

    def follow(self, job: Job) -> None:
        """Progress is from now on that of this job."""
        self.progress.run_started(job.run.title, self._done, self._total)

    def settle(self, job: Job, ending: Ending) -> None:
        if ending.status == "busy":  # by its next turn the other command has finished it, or has died
            log.info(f"{job.run.title}: another command is doing it")
            self.waiting.append(replace(job, waits=True))
            return
        self._done += 1
        if ending.status == "failed":
            self.outcome.failed.append(ending.message)
        else:
            (self.outcome.finished if ending.status == "finished" else self.outcome.skipped).append(ending.folder)
