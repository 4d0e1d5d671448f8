"""The files of the report in a folder, and the list of them that it keeps."""

import json
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from benchmark.files import write_whole
from reports.comparing.file_names import FileNames, Ids

_MANIFEST, _NAMES = ".report-files", ".report-names"
_MAIN_FILES = ("report.md", "report.html", "scores.csv")


def read_names(folder: Path) -> FileNames:
    with suppress(OSError, ValueError):
        return FileNames(TypeAdapter(dict[str, dict[str, Ids]]).validate_json((folder / _NAMES).read_bytes()))
    return FileNames(earlier_tables={Path(name).stem for name in _listed(folder)})


def replace_files(folder: Path, files: dict[str, bytes], names: FileNames) -> None:
    """Writes those that differ. It removes what the last report wrote and this one does not, and nothing else."""
    outdated = set(_listed(folder)) - set(files)
    for name, content in files.items():
        _write_if_changed(folder / name, content)
    for path in [*folder.glob("tables/*"), *folder.glob("figures/*"), *(folder / name for name in _MAIN_FILES)]:
        if path.relative_to(folder).as_posix() in outdated:
            path.unlink(missing_ok=True)
    _write_if_changed(folder / _MANIFEST, "".join(f"{name}\n" for name in files).encode())
    _write_if_changed(folder / _NAMES, json.dumps(names.given).encode())


def _listed(folder: Path) -> list[str]:
    return path.read_text("utf-8", errors="replace").splitlines() if (path := folder / _MANIFEST).exists() else []


def _write_if_changed(path: Path, content: bytes) -> None:
    if not (path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content):
        write_whole(path, content)
