"""Reading a file, a folder or a Hub data set into splits."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmark.corpora.brat import read_brat
from benchmark.corpora.columns import read_columns
from benchmark.corpora.groups import grouped_by_place
from benchmark.corpora.hub import load_hub_splits, read_hub_split, read_parquet
from benchmark.corpora.json_files import read_json_array, read_json_lines
from benchmark.corpora.omissions import note_omission
from benchmark.corpora.settings import FORMATS, Reading
from benchmark.corpora.token_csv import find_header, read_token_csv
from benchmark.documents import Document
from benchmark.errors import InputError
from benchmark.files import open_text

log = logging.getLogger("nerbench")

# Narrow, since citations_train.conll and license_agreement.txt are data.
_NOT_DATA = re.compile(
    r"readme.*|(licen[cs]e|citation)(-(mit|apache|cc|gpl|bsd).*)?(\.(txt|cff|bib|rst))?"
    r"|(dataset_infos?|label)\.json|.*\.(md|toml|py|conf)"
)
_ROLE_WORDS = {
    "train": {"train", "training"},
    "validation": {"dev", "devel", "development", "val", "valid", "validation", "testa"},
    "test": {"test", "testing", "testb"},
}
_ROLE_FRAGMENTS = {"train": "train", "validation": "dev|valid", "test": "test"}


def read_file(
    path: Path, reading: Reading, tag_names: Sequence[str] = (), texts: Mapping[str, str] | None = None
) -> list[Document]:
    reader = FORMATS[reading.format] if reading.format else _recognised(path, reading)
    if reader == "parquet":
        return read_parquet(path, reading, tag_names)
    if reader == "brat":
        return read_brat(path, reading)
    if reader in ("json", "json-lines"):
        return (read_json_array if reader == "json" else read_json_lines)(path, reading, texts)
    with open_text(path, reading.encoding) as file:
        header = find_header(file, reading)
    # Without a column of sentence numbers, a CSV file is cut at its empty rows like any other.
    return read_token_csv(path, reading, header) if header else read_columns(path, reading)


def _recognised(path: Path, reading: Reading) -> str:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return "parquet"
    if suffix == ".ann" or (suffix == ".txt" and path.with_suffix(".ann").exists()):
        return "brat"
    with open_text(path, reading.encoding) as file:
        opening = file.read(4096).lstrip()
    if re.match(r'\[\s*\{\s*"|\[\s*\]\s*$|\{\s*\n\s*"', opening):
        return "json"
    return "json-lines" if suffix in (".jsonl", ".ndjson", ".json") or re.match(r'\{\s*".*":', opening) else "columns"


def read_source(source: str, reading: Reading, tag_names: Sequence[str] = ()) -> dict[str, list[Document]]:
    """A path or `hf:ID`. Parts whose names show no split are all one split, or are left out beside others."""
    if source.startswith("hf:"):
        name = source.removeprefix("hf:")
        parts = load_hub_splits(name)
        return {
            split: [
                document
                for part in names
                for document in grouped_by_place(
                    read_hub_split(parts[part], part, name, reading, tag_names), Path(part), reading
                )
            ]
            for split, names in _group_by_split(list(parts), source).items()
        }
    path = Path(source).expanduser()
    if not path.is_dir():
        return {"all": grouped_by_place(read_file(path, reading, tag_names), Path(path.name), reading)}
    files = [file.relative_to(path) for file in sorted(path.rglob("*")) if file.is_file()]
    visible = [file for file in files if not any(part.startswith(".") for part in file.parts)]
    names = [file.as_posix() for file in visible if file.suffix == ".ann" or not _NOT_DATA.fullmatch(file.name.lower())]
    if annotated := {name for name in names if name.endswith(".ann")}:
        if bare := [name for name in names if name.endswith(".txt") and f"{name[:-4]}.ann" not in annotated]:
            note_omission(path, f"left out, as they have no .ann file: {_some(bare)}")
        names = sorted(annotated)
    if not names:
        raise InputError(f"{path}: the folder holds no corpus files")
    return {
        split: [
            document
            for name in group
            for document in grouped_by_place(read_file(path / name, reading, tag_names), Path(name), reading)
        ]
        for split, group in _group_by_split(names, source).items()
    }


def _group_by_split(names: Sequence[str], source: str) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(_split_of(name, source), []).append(name)
    if len(groups) > 1 and (strays := groups.pop("all", [])):
        note_omission(source, f"left out, as no split is in the name: {_some(strays)}")
    folds = [f"fold_{number}" for number in range(1, len(groups) + 1)]
    if any(split.startswith("fold_") for split in groups) and set(groups) != set(folds):
        raise InputError(f"{source}: expected fold_1 to fold_k and no other split, but found {', '.join(groups)}")
    for split, group in groups.items():
        if len(group) > 1 and split != "all" and not group[0].endswith(".ann"):
            log.info(f"{source}: {split} joins {_some(group)}")
    return {split: groups[split] for split in [*_ROLE_WORDS, *folds, "all"] if split in groups}


def _split_of(name: str, source: str) -> str:
    # A brat file is one document, whose name is its title.
    lowered = name.rpartition("/")[0].lower() if name.endswith(".ann") else name.lower()
    # Whole words come first, so that latest_train.txt is not a test file.
    words = set(re.findall("[a-z]+", lowered))
    found = [role for role, spellings in _ROLE_WORDS.items() if words & spellings]
    found += {f"fold_{int(number)}" for number in re.findall(r"fold[ _-]?(\d+)", lowered)}
    found = found or [role for role, fragment in _ROLE_FRAGMENTS.items() if re.search(fragment, lowered)]
    if len(found) > 1:
        raise InputError(
            f"{source}: '{name}' could be {' or '.join(found)}; name the splits with --train, --validation and --test"
        )
    return found[0] if found else "all"


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
