"""The results folder: a subfolder for each finished run, which appears whole or not at all."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean

from filelock import BaseFileLock, FileLock
from pydantic import ValidationError

from benchmark.corpora.json_files import json_lines
from benchmark.documents import Span
from benchmark.errors import InputError, first_line
from benchmark.files import open_text, slug, write_whole
from benchmark.metrics.mistakes import Tested
from benchmark.store.predictions import NewResult, Result
from benchmark.store.record import FORMAT_VERSION, Record, Setup

_RECORDS = "runs/*/*/*/run.json"
_REMEDY = "delete that run's folder, or run it again with --force"


class StoredRun(Result):
    def __init__(self, folder: Path, record: Record) -> None:
        self.folder, self.record = folder, record

    def tested(self) -> Iterator[Tested]:
        path = self.folder / "predictions.jsonl"
        documents = 0
        for origin, line in json_lines(path):
            try:
                gold, predicted = ([Span(**span) for span in line[side]] for side in ("gold", "spans"))
                document = Tested(line["id"], line["text"], gold, predicted, line.get("seen"))
            except (KeyError, TypeError) as error:
                raise InputError(f"{origin}: damaged; {_REMEDY}") from error
            documents += 1
            yield document
        if documents != self.record.sizes["test"].documents:
            raise InputError(f"{path}: some test documents are missing; {_REMEDY}")

    @cached_property
    def typing_accuracy(self) -> float | None:
        if not (path := self.folder / "typed_gold.jsonl").exists():
            return None
        try:
            return fmean(span["given"] == span["type"] for _, line in json_lines(path) for span in line["spans"])
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path}: damaged; {_REMEDY}") from error


@dataclass(frozen=True)
class Store:
    root: Path

    def require_writable(self) -> None:
        try:
            (self.root / "runs").mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.root).close()
        except OSError as error:
            raise InputError(f"{self.root}: cannot write results there: {error.strerror}") from error

    def find(self, setup: Setup) -> Path | None:
        """By key alone, so that a run is still found after its corpus was moved or renamed."""
        found = next(self.root.glob(f"runs/*/*/*-{setup.identity.key}/run.json"), None)
        return found.parent if found else None

    def save(self, result: NewResult, save_model: Callable[[Path], None] | None = None) -> Path:
        record = result.record
        with self.locked():
            folder, draft = self._folder_for(record), self._scratch / "new"
            for name, content in result.files().items():
                write_whole(draft / name, content)
            if save_model:
                save_model(draft / "model")
            if folder.exists():
                folder.rename(self._scratch / "old")
            draft.rename(folder)
        self._failure_log(record).unlink(missing_ok=True)
        return folder

    def stamp(self, setup: Setup) -> int | None:
        """Changes when the run is redone; None if it is not stored."""
        try:
            return (folder / "run.json").stat().st_mtime_ns if (folder := self.find(setup)) else None
        except FileNotFoundError:  # another command is replacing it
            return None

    def claim(self, setup: Setup) -> BaseFileLock:
        """Held by whoever is doing this run. The system lets go of it when that process dies."""
        return FileLock(self.root / ".claims" / f"{setup.identity.key}.lock")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Inside it, no other command stores a run or writes a report here."""
        with FileLock(self.root / ".lock"):
            self._clear_scratch()
            try:
                yield
            finally:
                self._clear_scratch()

    def recover(self) -> None:
        """Tidies up after a command that was killed while it stored a run."""
        if self._scratch.exists():
            with self.locked():
                pass

    def has_model(self, setup: Setup) -> bool:
        return bool((folder := self.find(setup)) and (folder / "model").is_dir())

    def save_failure(self, setup: Setup, details: str) -> Path:
        write_whole(self._failure_log(setup), details)
        return self._failure_log(setup)

    def checkpoint_folder(self, setup: Setup) -> Path:
        return self.root / "checkpoints" / setup.identity.key

    def remove_checkpoints(self, setup: Setup) -> None:
        shutil.rmtree(self.checkpoint_folder(setup), ignore_errors=True)

    def holds_runs(self) -> bool:
        return any(self.root.glob(_RECORDS))

    def load_all(self) -> list[StoredRun]:
        return [load_run(file.parent) for file in sorted(self.root.glob(_RECORDS))]

    @property
    def _scratch(self) -> Path:
        return self.root / ".writing"

    def _clear_scratch(self) -> None:
        draft = self._scratch / "new"
        if draft.exists() and (self._scratch / "old").exists():  # cut off between two renames, so the draft is whole
            draft.rename(self._folder_for(load_run(draft).record))
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _folder_for(self, setup: Setup) -> Path:
        folder = self.find(setup) or self.root / "runs" / _relative_folder(setup)
        folder.parent.mkdir(parents=True, exist_ok=True)
        return folder

    def _failure_log(self, setup: Setup) -> Path:
        return self.root / "failures" / f"{slug(setup.identity.system)}-{setup.identity.key}.log"


def load_run(folder: Path) -> StoredRun:
    path = folder / "run.json"
    with open_text(path) as file:
        try:
            content = json.load(file)
            if isinstance(content, dict) and content.get("format", FORMAT_VERSION) != FORMAT_VERSION:
                raise InputError(f"{path}: written in format {content['format']}, which needs a newer nerbench")
            return StoredRun(folder, Record.model_validate(content))
        except (json.JSONDecodeError, ValidationError) as error:
            raise InputError(f"{path}: damaged ({first_line(error)}); {_REMEDY}") from error


def _relative_folder(setup: Setup) -> Path:
    identity = setup.identity
    budget = "full" if identity.budget is None else f"t{identity.budget}"
    name = f"fold{identity.fold}-{budget}-seed{identity.seed}-{identity.key}"
    return Path(slug(setup.corpus.name), slug(identity.system), name)
