"""One run that is still to do, and the attempt at it: in this process, a worker or a Slurm task."""

import logging
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import Timeout

from benchmark.errors import ContractError, InputError
from benchmark.execution import machine
from benchmark.execution.fitting import Show, carry_out
from benchmark.planning.plan import Run
from benchmark.registry import describe_failure
from benchmark.store.folder import Store, load_run

log = logging.getLogger("nerbench")


@dataclass(frozen=True)
class Ending:
    status: Literal["finished", "skipped", "failed", "busy"]
    folder: Path = Path()  # of a finished or skipped run
    message: str = ""  # of a failed one


@dataclass(frozen=True)
class Job:
    run: Run
    store: Store
    replaces: int | None  # the stamp of the stored run that --force is to redo
    keep_model: bool
    checkpoint_seconds: float
    waits: bool = False  # for another command that is doing this run

    def attempt(self, device: str, show: Show) -> Ending:
        setup, store = self.run.setup, self.store
        claim = store.claim(setup)
        try:
            try:
                claim.acquire(blocking=self.waits)
            except Timeout:
                return Ending("busy")
            if store.stamp(setup) not in (None, self.replaces) and (folder := store.find(setup)):
                log.info(f"{self.run.title}: another command has done it")
                return Ending("skipped", folder)
            folder = carry_out(self.run, device, store, show, self.keep_model, self.checkpoint_seconds)
            store.remove_checkpoints(setup)
            log.info(f"{self.run.title}: micro-F1 {100 * load_run(folder).scores.micro.f1:.2f}")
            return Ending("finished", folder)
        except (Exception, SystemExit) as error:
            is_worded = isinstance(error, ContractError | InputError)
            reason = str(error) if is_worded else describe_failure(error, self.run.config.plugin.system)
            return self.failed(reason, traceback.format_exc())
        finally:
            claim.release()
            machine.release_memory()

    def failed(self, reason: str, details: str) -> Ending:
        message = f"{self.run.title} failed: {reason}"
        try:
            log.error(f"{message} (details in {self.store.save_failure(self.run.setup, details)})")
        except OSError:  # a full disk may be why it failed
            log.error(message)
        return Ending("failed", message=message)
