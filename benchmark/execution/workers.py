"""Handing runs to worker processes, so that nothing a system does can reach the command or another run."""

import atexit
import logging
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchmark.backend import Backend
from benchmark.execution.attempt import Attempt, Status, printed_to
from benchmark.execution.environment import Placement
from benchmark.execution.monitor import Show
from benchmark.execution.queue import RunQueue
from benchmark.execution.worker_process import Request, kill_tree

log = logging.getLogger("nerbench")

# Not multiprocessing, which would import the user's script again. The command alone decides what Ctrl-C ends.
_START = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = sys.argv[1:]; del sys.argv[1:]; "
    "from benchmark.execution.worker_process import serve; serve()"
)

_CAN_FORK = sys.platform == "linux"  # macOS's own libraries do not survive a fork

Inbox = queue.SimpleQueue[tuple["_Worker", tuple[Any, ...]]]


def run_in_workers(runs: RunQueue, placements: Sequence[Placement], device: str) -> None:
    """Each placement does one run at a time."""
    free, inbox = list(placements), Inbox()
    busy: dict[_Worker, _Assignment] = {}  # the first has been going longest, and its progress is shown
    idle: list[_Worker] = []
    shown = None
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        try:
            while busy or runs.waiting:
                while free and runs.waiting:
                    placement = free.pop(0)
                    assignment = _Assignment(runs.take(), placement, Path(scratch, f"{placement.worker}.log"))
                    worker = _take_worker(idle, _modules_to_load(assignment.attempt, device))
                    busy[worker] = assignment
                    worker.give(partial(assignment.attempt.carry_out, placement), assignment.output, inbox)
                if (longest := next(iter(busy.values()))) is not shown:
                    runs.show((shown := longest).attempt)
                worker, message = _next_message(inbox)
                if worker in busy and (status := _handle(message, busy[worker], runs, busy[worker] is shown)):
                    assignment = busy.pop(worker)
                    free.append(assignment.placement)
                    idle.append(worker)
                    runs.settle(assignment.attempt, status)
        finally:
            for worker in busy:
                worker.stop()
            _keep_for_later(idle)


def crash_of(function: Callable[[], object]) -> str:
    """Calls it in a worker, and says how that ended its process. Empty if it returned or raised."""
    worker, inbox = _take_worker([], () if _CAN_FORK else None), Inbox()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        try:
            worker.give(partial(_ignoring_errors, function), Path(scratch, "output.log"), inbox)
            while (message := _next_message(inbox)[1])[0] == "log":
                pass
        except BaseException:
            worker.stop()
            raise
    _keep_for_later([worker])
    return f"its process ended with status {message[1]}{_meaning(message[1])}" if message[0] == "died" else ""


def _ignoring_errors(function: Callable[[], object], show: Show, output: Path) -> None:
    with suppress(Exception):
        function()


@dataclass(frozen=True)
class _Assignment:
    attempt: Attempt
    placement: Placement
    output: Path  # takes what the run prints


def _modules_to_load(attempt: Attempt, device: str) -> tuple[str, ...] | None:
    """What a worker loads once, before it forks a process for each run. None if each must start afresh."""
    backend = attempt.run.config.plugin.system.backend or Backend()
    may_use_gpu = device != "cpu" and type(backend) is not Backend
    return backend.imports if _CAN_FORK and not may_use_gpu else None  # CUDA does not survive a fork


def _next_message(inbox: Inbox) -> tuple["_Worker", tuple[Any, ...]]:
    while True:
        with suppress(queue.Empty):
            return inbox.get(timeout=0.5)  # on Windows, Ctrl-C does not end a wait without a limit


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
            reason = f"its worker died with status {code}{_meaning(code)}"
            return assignment.attempt.failed(reason, f"{printed_to(assignment.output)}{reason}\n")
    return None


def _meaning(code: int) -> str:
    if code == -9:
        return "; if it ran out of memory, lower --jobs, or set the system to use less"
    if -code in signal.valid_signals():
        return f" ({signal.strsignal(-code)})"
    return ""


class _Worker:
    def __init__(self, modules: tuple[str, ...] | None) -> None:
        self.modules, self.owner = modules, os.getpid()
        self._inbox = Inbox()
        command = [sys.executable, "-P", "-c", _START, *_search_path()]
        with _holding_ctrl_c():
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def give(self, work: Callable[[Show, Path], object], output: Path, inbox: Inbox) -> None:
        self._inbox = inbox
        output.write_bytes(b"")
        request = Request(pickle.dumps(work), output, self.modules, Path.cwd(), _search_path(), dict(os.environ))
        assert self._process.stdin
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
        except OSError:
            inbox.put((self, ("died", self._process.wait())))

    def stop(self) -> None:
        """Nothing that a run writes is harmed by a kill."""
        if self.is_alive:
            kill_tree(self._process.pid)
        self._process.wait()
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as messages, suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                if message := pickle.load(messages):
                    self._inbox.put((self, message))
        self._inbox.put((self, ("died", self._process.wait())))


@contextmanager
def _holding_ctrl_c() -> Iterator[None]:
    """A process started inside it is safe from Ctrl-C even before its first line has run."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _search_path() -> list[str]:
    return [str(Path(folder).resolve()) for folder in sys.path]


# Starting a worker takes seconds with torch, so one of each kind waits for the program's next experiment.
_spare: dict[tuple[str, ...] | None, _Worker] = {}


def _take_worker(idle: list[_Worker], modules: tuple[str, ...] | None) -> _Worker:
    for worker in idle:
        if worker.modules == modules and worker.is_alive:
            idle.remove(worker)
            return worker
    spare = _spare.pop(modules, None)
    return spare if spare and spare.owner == os.getpid() and spare.is_alive else _Worker(modules)


def _keep_for_later(idle: Sequence[_Worker]) -> None:
    for worker in idle:
        if not worker.is_alive or _spare.setdefault(worker.modules, worker) is not worker:
            worker.stop()


@atexit.register
def _stop_spare_workers() -> None:
    for worker in _spare.values():
        if worker.owner == os.getpid():
            worker.stop()
