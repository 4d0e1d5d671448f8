"""Running jobs side by side in worker processes, any of which may die."""

import logging
import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait

from benchmark.errors import InputError
from benchmark.execution import machine
from benchmark.execution.attempt import Ending, Job
from benchmark.execution.queue import RunQueue

log = logging.getLogger("nerbench")


def run_in_workers(queue: RunQueue, shares: Sequence[machine.Share]) -> None:
    workers = [_Worker(share) for share in shares]
    idle = workers[::-1]
    busy: dict[_Worker, Job] = {}  # the first has been going longest, and its progress is shown
    shown = None
    try:
        while busy or queue.waiting:
            while idle and queue.waiting:
                worker = idle.pop()
                busy[worker] = queue.take()
                worker.give(busy[worker])
            if (longest := next(iter(busy.values()))) is not shown:
                queue.follow(shown := longest)
            ready = wait([worker.pipe for worker in busy])
            for worker in [worker for worker in busy if worker.pipe in ready]:
                match worker.receive(busy[worker]):
                    case Ending() as ending:
                        queue.settle(busy.pop(worker), ending)
                        idle.append(worker)
                    case ("log", int(level), str(text)):
                        log.log(level, text)
                    case ("progress", str(phase), int(done), int(total)) if busy[worker] is shown:
                        queue.progress.advanced(phase, done, total)
    finally:
        for worker in workers:
            worker.stop()


class _Worker:
    """Its process starts with its first job, and again after a death."""

    pipe: Connection

    def __init__(self, share: machine.Share) -> None:
        self._share = share
        self._process: multiprocessing.process.BaseProcess | None = None

    def give(self, job: Job) -> None:
        if not (self._process and self._process.is_alive()):
            context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
            self.pipe, far_end = context.Pipe()
            self._process = context.Process(target=_serve, args=(far_end, self._share))
            self._process.start()
            far_end.close()
        with suppress(ConnectionError):  # `receive` will find that it has died
            self.pipe.send(job)

    def receive(self, job: Job) -> object:
        try:
            message = self.pipe.recv()
        except (EOFError, OSError):
            assert self._process
            self._process.join(timeout=10)  # one that is on its way out has a status of its own
            code = self.stop()
            hint = "; if it ran out of memory, lower --jobs or the option pass_tokens" * (code == -9)
            return job.failed(f"its worker died with status {code}{hint}", f"The worker's exit status was {code}.\n")
        return job.failed(str(message), f"{message}\n") if isinstance(message, InputError) else message

    def stop(self) -> int | None:
        """Gives its exit status. Nothing that it writes is harmed by a kill."""
        if not (process := self._process):
            return None
        self._process = None
        process.kill()
        process.join()
        self.pipe.close()
        return process.exitcode


class _Forwarding(logging.Handler):
    def __init__(self, pipe: Connection) -> None:
        super().__init__()
        self.pipe = pipe

    def emit(self, record: logging.LogRecord) -> None:
        self.pipe.send(("log", record.levelno, record.getMessage()))


def _serve(pipe: Connection, share: machine.Share) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command decides what Ctrl-C ends
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    log.handlers, log.propagate = [_Forwarding(pipe)], False
    log.setLevel(logging.INFO)
    with suppress(EOFError, ConnectionError):
        while pickled := pipe.recv_bytes():
            try:
                job = pickle.loads(pickled)
            except InputError as error:  # its plugin has changed since the plan was made
                pipe.send(error)
                continue
            machine.use_threads(share.threads)
            pipe.send(job.attempt(share.device, lambda *progress: pipe.send(("progress", *progress))))


def _exit_with_parent() -> None:
    """A worker that outlived `kill -9` of its command would hold its GPU and its run."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
