"""Calls between this process and a child. Either may call the other, also while it waits for an answer.

Workers and the Pythons of --env are both such children. This module needs the standard library alone.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from benchmark.contract.errors import ContractError, InputError, first_line

log = logging.getLogger("nerbench")

_PROTOCOL = 5  # the two Pythons may be of different versions
_KEPT_ERRORS = (InputError, ContractError, FloatingPointError)  # the harness tells these apart
_SECONDS_BETWEEN_CHECKS = 0.2


class DiedError(Exception):
    def __init__(self, status: int) -> None:
        self.status = f"status {status}"
        if status == -9:
            self.status += "; if it ran out of memory, lower --jobs, or set the system to use less"
        elif -status in signal.valid_signals():
            self.status += f" ({signal.strsignal(-status)})"
        super().__init__(f"its process ended with {self.status}")


class Answerer:
    """The other side's calls go to the methods of one of these."""

    def log(self, level: int, text: str) -> None:
        log.log(level, text)

    def describe_failure(self, error: BaseException) -> str:
        return f"{type(error).__name__}: {first_line(error)}"


class Channel:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._calling, self._sending = threading.RLock(), threading.Lock()  # a system may report from several threads

    def tell(self, method: str, *arguments: Any) -> None:
        """A call that needs no answer."""
        with suppress(BrokenPipeError):  # the parent has ended, and so will this process; its run has not failed
            self._send(("tell", method, arguments))

    def call(self, answerer: Answerer, method: str, *arguments: Any) -> Any:
        """Until the answer comes, the other side's own calls go to `answerer`."""
        with self._calling:
            self._send(("call", method, arguments))
            while True:
                kind, name, content = pickle.load(self._incoming)
                if kind == "answer":
                    return content
                if kind == "error":
                    error = {kept.__name__: kept for kept in _KEPT_ERRORS}.get(name, ContractError)(content[0])
                    error.add_note(content[1])
                    raise error
                self._handle(answerer, kind, name, content)

    def answer_next(self, answerer: Answerer) -> None:
        self._handle(answerer, *pickle.load(self._incoming))

    def _handle(self, answerer: Answerer, kind: str, method: str, arguments: tuple[Any, ...]) -> None:
        function: Callable[..., Any] = getattr(answerer, method)
        if kind == "tell":
            function(*arguments)
            return
        try:
            self._send(("answer", "", function(*arguments)))
        except (Exception, SystemExit) as error:
            reason = str(error) if isinstance(error, _KEPT_ERRORS) else answerer.describe_failure(error)
            self._send(("error", type(error).__name__, (reason, traceback.format_exc())))

    def _send(self, message: tuple[str, str, Any]) -> None:
        content = pickle.dumps(message, _PROTOCOL)
        with self._sending:
            self._outgoing.write(content)
            self._outgoing.flush()


class Child:
    """A process whose program calls `serve`."""

    def __init__(self, command: Sequence[str | Path]) -> None:
        with _holding_ctrl_c():
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdin and self._process.stdout
        self._channel = Channel(self._process.stdout, self._process.stdin)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def call(self, answerer: Answerer, method: str, *arguments: Any) -> Any:
        try:
            return self._channel.call(answerer, method, *arguments)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError) as error:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(timeout=1)
            self.stop()
            raise DiedError(self._process.returncode) from error
        except KeyboardInterrupt:
            self.stop()
            raise

    def stop(self) -> None:
        """Nothing that a run writes is harmed by a kill."""
        if self.is_alive:
            _kill_descendants(self._process.pid)
            self._process.kill()
        self._process.wait()
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()


def serve(make_answerer: Callable[[Channel], Answerer]) -> None:
    """In a child. Calls come on standard input and answers go to standard output, so what it prints goes elsewhere."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command alone decides what Ctrl-C ends
    channel = Channel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    end_with_parent()
    log.handlers, log.propagate = [_Forwarding(channel)], False
    log.setLevel(logging.INFO)
    answerer = make_answerer(channel)
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):  # the command has ended
        while True:
            channel.answer_next(answerer)
    os._exit(0)


def end_with_parent() -> None:
    """A process that outlived its parent would hold its GPU and its claim on a run."""

    def watch(parent: int) -> None:
        while _is_my_parent(parent):
            time.sleep(_SECONDS_BETWEEN_CHECKS)
        _kill_descendants(os.getpid())
        os._exit(1)

    threading.Thread(target=watch, args=(os.getppid(),), daemon=True).start()


def _is_my_parent(pid: int) -> bool:
    if sys.platform == "win32":  # where an orphan gets no new parent
        with suppress(ImportError):
            import psutil

            return psutil.pid_exists(pid)
    return os.getppid() == pid


def _kill_descendants(pid: int) -> None:
    """While it lives, so that it can still collect them and none is left as a zombie."""
    with suppress(ImportError):  # the Python of --env may lack it
        import psutil

        with suppress(psutil.NoSuchProcess):
            for descendant in (descendants := psutil.Process(pid).children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    descendant.kill()
            psutil.wait_procs(descendants, timeout=0.5)


class _Forwarding(logging.Handler):
    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self.channel = channel

    def emit(self, record: logging.LogRecord) -> None:
        self.channel.tell("log", record.levelno, record.getMessage())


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
