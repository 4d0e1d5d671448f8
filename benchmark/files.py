"""Opening users' files, with failures worded as bad input; writing files whole; and hashing content."""

import codecs
import hashlib
import io
import json
import os
import re
import tempfile
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from benchmark.contract.documents import Document
from benchmark.contract.errors import InputError

_as_json = json.JSONEncoder(sort_keys=True).encode


@contextmanager
def decoding(name: object, encoding: str | None) -> Iterator[str]:
    """Gives the codec to use. Pass an `encoding` where the user can choose one; other files must be UTF-8."""
    try:
        codec = codecs.lookup(encoding or "utf-8").name
        "a".encode(codec)  # refuses codecs that are not for text
    except LookupError as error:
        raise InputError(f"--encoding: unknown encoding '{encoding}'") from error
    try:
        yield "utf-8-sig" if codec == "utf-8" else codec
    except UnicodeError as error:
        remedy = "name its encoding with --encoding" if encoding else "save it as UTF-8"
        raise InputError(f"{name}: not {encoding or 'utf-8'} text; {remedy}") from error


@contextmanager
def open_text(
    path: Path, encoding: str | None = None, newline: str | None = None, most_bytes: int | None = None
) -> Iterator[TextIO]:
    with decoding(path, encoding) as codec:
        try:
            raw = path.open("rb") if most_bytes is None else io.BufferedReader(_Opening(path, most_bytes))
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        with io.TextIOWrapper(raw, codec, newline=newline) as file:
            yield file


class _Opening(io.FileIO):
    """The first bytes of a file."""

    def __init__(self, path: Path, size: int) -> None:
        super().__init__(path)
        self._size = size

    def readinto(self, buffer: Any) -> int:
        return super().readinto(memoryview(buffer)[: self._size - self.tell()]) or 0

    def readall(self) -> bytes:
        return io.RawIOBase.readall(self)

    def read(self, size: int | None = -1) -> bytes:
        return io.RawIOBase.read(self, -1 if size is None else size) or b""


def as_json_lines(records: Iterable[object]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def slug(name: str) -> str:
    """A name that is safe as a file name, and in LaTeX's \\input."""
    return re.sub(r"[^\w-]+", "-", name).strip("-")[:60] or "unnamed"


def visible_paths(folder: Path, pattern: str) -> list[Path]:
    """Those that match at any depth, in order, without hidden ones or those in hidden folders."""
    found = folder.rglob(pattern)
    return sorted(path for path in found if not any(part[0] == "." for part in path.relative_to(folder).parts))


def read_toml(path: Path) -> dict[str, Any]:
    with open_text(path) as file:
        return parse_toml(file.read(), path)


def parse_toml(text: str, path: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from error


def write_whole(path: Path, content: str | bytes) -> None:
    with writing_whole(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def writing_whole(path: Path) -> Iterator[Path]:
    """Gives a draft to write, so that a reader of `path` sees the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def drafting(out: Path, name: str) -> Iterator[Path]:
    """Gives the path of a new file or folder called `name`, which moves to `out` once the block has ended well."""
    try:
        # An existing folder is filled, not replaced: it may be the current one, or a mounted volume.
        home = out if out.is_dir() else out.absolute().parent
        home.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home, prefix=".draft-") as folder:
            yield (draft := Path(folder, name))
            if out.is_dir():
                for path in list(draft.iterdir()) if draft.is_dir() else [draft]:
                    path.replace(out / path.name)
            else:
                draft.replace(out)
    except OSError as error:
        is_draft = ".draft-" in str(error.filename or ".draft-")
        raise InputError(f"{f'{out}: cannot write there' if is_draft else error.filename}: {error.strerror}") from error


def require_new(out: Path) -> None:
    if out.is_file() or (out.is_dir() and any(out.iterdir())):
        raise InputError(f"{out}: already exists; name a new file or folder")


def cache_folder() -> Path:
    """Where downloaded corpora and calibrated models are kept."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nerbench"
    return Path(os.environ.get("NERBENCH_CACHE") or default)


def local_data(name: str) -> Path | None:
    """The folder of this name under `NERBENCH_DATA`, if there is one."""
    root = os.environ.get("NERBENCH_DATA")
    return folder if root and (folder := Path(root) / name).is_dir() else None


def parse_line(line: str, origin: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        place = f" at column {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{origin}: not JSON{place}; each line must be one object") from error


def parse_object(line: str, origin: str) -> dict[str, Any]:
    if not isinstance(record := parse_line(line, origin), dict):
        raise InputError(f"{origin}: each line must be one JSON object")
    return record


def json_lines(path: Path, encoding: str | None = None) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each record with its place."""
    with open_text(path, encoding) as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                yield f"{path}:{number}", parse_object(line, f"{path}:{number}")


def hash_value(value: object) -> str:
    return hashlib.sha256(_as_json(value).encode()).hexdigest()


def content_of(document: Document) -> bytes:
    """What its hash covers. Its id stays out, since readers make those from file names."""
    spans, words = [(span.start, span.end, span.type) for span in document.spans], document.words
    return _as_json([document.text, spans, len(words.starts)]).encode() + words.starts.tobytes() + words.ends.tobytes()


def hash_documents(documents: Iterable[Document], content: Callable[[Document], bytes] = content_of) -> str:
    digest = hashlib.sha256()
    for document in documents:
        digest.update(content(document))
    return digest.hexdigest()


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
