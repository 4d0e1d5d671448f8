"""Files and texts that reading leaves out. They are warned of at once, and kept for the report."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

log = logging.getLogger("nerbench")

_collected: ContextVar[list[str]] = ContextVar("omissions")


def note_omission(source: str | Path, what: str) -> None:
    log.warning(f"{source}: {what}")
    _collected.get([]).append(f"{Path(source).name or source}: {what}")  # a report is shared, so it gets no full path


@contextmanager
def collecting_omissions() -> Iterator[list[str]]:
    token = _collected.set([])
    try:
        yield _collected.get()
    finally:
        _collected.reset(token)
