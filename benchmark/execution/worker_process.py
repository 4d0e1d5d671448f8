"""Inside a worker. It starts a new process for each run, passes on that one's messages, and tells how it ended."""

import faulthandler
import gc
import importlib
import io
import logging
import multiprocessing
import os
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from benchmark.errors import InputError
from benchmark.libraries import installed_libraries
from benchmark.registry import default_backend

log = logging.getLogger("nerbench")

_SECONDS_BETWEEN_CHECKS = 0.2
_LAST_MESSAGES = ("done", "refused", "interrupted")

Send = Callable[[tuple[Any, ...]], None]


@dataclass(frozen=True)
class Request:
    work: bytes  # a function, pickled apart, since unpickling it imports the plugin, which only the run's process may
    output: Path
    modules: tuple[str, ...] | None  # to load before forking; None to start a fresh interpreter
    # A worker outlives an experiment, and the calling program may have changed these since.
    folder: Path
    search_path: list[str]
    variables: dict[str, str]


def serve() -> None:
    """Requests come on standard input, and messages go to standard output."""
    requests, messages = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def send(message: tuple[Any, ...]) -> None:
        pickle.dump(message, messages)
        messages.flush()

    with suppress(EOFError, pickle.UnpicklingError, BrokenPipeError):  # the command has ended
        while True:
            _supervise(pickle.load(requests), send)
    os._exit(0)


def _supervise(request: Request, send: Send) -> None:
    os.chdir(request.folder)
    sys.path[:] = request.search_path
    os.environ.clear()
    os.environ.update(request.variables)
    importlib.invalidate_caches()
    _warm_up(request)
    context: Any = multiprocessing.get_context("spawn" if request.modules is None else "fork")
    near_end, far_end = context.Pipe(duplex=False)
    process = context.Process(target=_do_run, args=(request, far_end))
    process.start()
    far_end.close()
    try:
        last = _relay(near_end, process, send)
        process.join(timeout=1)
    finally:
        if process.is_alive():  # the command has gone, or the system left a thread running
            kill_tree(process.pid)
        process.join()
        near_end.close()
    send(last or ("died", process.exitcode))


def _warm_up(request: Request) -> None:
    """Does once what every forked run would otherwise repeat."""
    if request.modules is not None:
        gc.disable()  # importing makes millions of objects, and no garbage
        default_backend()
        installed_libraries(tuple(sys.path))
        for module in request.modules:
            with suppress(Exception):  # the run will import it again, and fail with the reason
                importlib.import_module(module)
        gc.freeze()
        gc.enable()


def _relay(pipe: Connection, process: Any, send: Send) -> tuple[Any, ...] | None:
    """Returns the run's last message, or None if its process died without one."""
    with suppress(EOFError):
        while process.is_alive() or pipe.poll():
            # An empty message fails if the command was killed, and so ends the run too.
            message = pipe.recv() if pipe.poll(_SECONDS_BETWEEN_CHECKS) else ()
            if message and message[0] in _LAST_MESSAGES:
                return message
            send(message)
    return None


def kill_tree(pid: int) -> None:
    """Its descendants go first, so that it can still collect them and none is left as a zombie."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        for descendant in (descendants := process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                descendant.kill()
        psutil.wait_procs(descendants, timeout=0.5)
        process.kill()


def _do_run(request: Request, pipe: Connection) -> None:
    lock = threading.Lock()

    def send(message: tuple[Any, ...]) -> None:
        with lock:  # a system may report from several threads
            pipe.send(message)

    _print_to(request.output)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    log.handlers, log.propagate = [_Forwarding(send)], False
    log.setLevel(logging.INFO)
    try:
        work = pickle.loads(request.work)
        send(("done", work(lambda *progress: send(("progress", *progress)), request.output)))
    except InputError as error:  # its plugin has changed since the plan was made
        send(("refused", str(error)))
    except KeyboardInterrupt:
        send(("interrupted",))


def _print_to(path: Path) -> None:
    """Also what C code and child processes print, and the Python stack at a segmentation fault."""
    file = os.open(path, os.O_WRONLY | os.O_APPEND)
    os.dup2(file, 1)
    os.dup2(file, 2)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    faulthandler.enable()


class _Forwarding(logging.Handler):
    def __init__(self, send: Send) -> None:
        super().__init__()
        self.send = send

    def emit(self, record: logging.LogRecord) -> None:
        self.send(("log", record.levelno, record.getMessage()))


def _exit_with_parent() -> None:
    """A run that outlived its worker would hold its GPU and its claim."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
