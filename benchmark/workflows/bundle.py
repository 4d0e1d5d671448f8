"""`bundle`: a copy of a results folder to hand to a reviewer, with the code and the configs that repeat it."""

import json
import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

import tomlkit

from benchmark.contract.errors import InputError
from benchmark.files import drafting, require_new, write_whole
from benchmark.ownership import without_paths
from benchmark.planning.study import Study
from benchmark.store.contents import MissingRun, Unfinished
from benchmark.store.folder import Store
from benchmark.store.further import further_files
from benchmark.store.masking import Mask
from benchmark.store.predictions import checksum
from benchmark.store.stored import MARKS, RECORD, StoredRun
from benchmark.version import VERSION
from benchmark.wording import plural
from reports.paper import PAPER, read_paper
from reports.write import NAMES, write_report

log = logging.getLogger("nerbench")

_PUBLISHED = "published.csv"


def bundle(
    folder: str | Path,
    out: str | Path,
    *,
    no_text: bool = False,
    ours: str | None = None,
    published: str | Path | None = None,
) -> Path:
    """It has the current runs and their report, and no models, logs or local paths. Returns `out`."""
    store, out = Store(Path(folder)), Path(out)
    require_new(out)
    contents = store.read(verify=True)
    if not (runs := contents.current_runs):
        raise InputError(f"{folder}: holds no finished runs" if store.root.is_dir() else f"{folder}: no such folder")
    if damaged := [run for run in contents.missing if run.status == "damaged"]:
        raise InputError(f"{damaged[0].reason}; repeat or remove that run first")
    if named := [name for run in runs if without_paths(name := run.identity.system) != name]:
        raise InputError(f"{named[0]} is named by its local path; remove it, and score it again with --name")
    mask = Mask(runs) if no_text else None
    with drafting(out, out.resolve().name) as draft:
        study = Study(runs)
        files = study.files() | _paper(store.root, ours, published)
        files["README.md"] = _readme(study, len(runs), no_text).encode()
        for name, content in files.items():
            write_whole(draft / name, content)
        for run in runs:
            _copy_run(run, draft / run.folder.relative_to(store.root), mask)
        for missing in contents.current_missing:
            _copy_gap(missing, draft, mask)
        if problems := write_report(draft).problems:
            raise InputError(problems[0].replace(str(draft), str(folder)))
        shutil.rmtree(draft / ".cache", ignore_errors=True)
        (draft / ".lock").unlink(missing_ok=True)
    for name in (name for name, content in files.items() if f"{Path.home()}/".encode() in content):
        log.warning(f"{out / name} names your home folder; it is your own file, so it was copied as it is")
    texts = "It holds no text of the corpora" if no_text else "It holds the test texts, unless you give --no-text"
    log.info(f"Wrote {out}, with {plural(len(runs), 'run')}. {texts}.")
    return out


def _paper(folder: Path, ours: str | None, published: str | Path | None) -> dict[str, bytes]:
    """The flags go into its paper.toml, so that a plain `report` gives the same tables."""
    files = {name: (folder / name).read_bytes() for name in (NAMES,) if (folder / name).is_file()}
    published = published or read_paper(folder).published
    settings = tomlkit.parse((folder / PAPER).read_text("utf-8-sig") if (folder / PAPER).is_file() else "")
    for name, value in {"ours": ours, "published": published and _PUBLISHED}.items():
        if value:
            settings[next((key for key in settings if key.lower() == name), name)] = value
    if published:
        files[_PUBLISHED] = Path(published).read_bytes()
    return files | ({PAPER: tomlkit.dumps(settings).encode()} if settings else {})


def _copy_run(run: StoredRun, folder: Path, mask: Mask | None) -> None:
    marks = run.marks.model_copy(update={"config": "", "config_written": ""})
    record = json.loads(run.saved.model_dump_json())
    if mask:
        files, marks = mask.files_of(run), mask.marks(run, marks)
        mask.change_record(record)
    else:
        paths = [*(run.folder / name for name in run.checksums), *further_files(run.folder)]
        files = {path.relative_to(run.folder).as_posix(): path.read_bytes() for path in paths}
    record["checksums"] = {name: checksum(files[name]) for name in run.checksums}
    files[RECORD] = json.dumps(without_paths(record), indent=1, ensure_ascii=False).encode()
    if marked := marks.model_dump(mode="json", exclude_defaults=True):
        files[MARKS] = json.dumps(without_paths(marked), indent=1, ensure_ascii=False).encode()
    for name, content in files.items():
        write_whole(folder / name, content)


def _copy_gap(run: MissingRun, folder: Path, mask: Mask | None) -> None:
    """A failed run keeps its system out of the ranking, so the bundle must know of it."""
    if run.record:
        error = "it failed" if mask and run.reason else run.reason  # an error may quote a text
        note = Unfinished(record=run.record, started=run.date, error=error).model_dump(mode="json")
        if mask:
            mask.change_record(note["record"])
        write_whole(folder / "unfinished" / run.paths[0].name, json.dumps(without_paths(note), indent=1))


def _readme(study: Study, runs: int, no_text: bool) -> str:
    def indented(lines: Sequence[str]) -> str:
        return "\n".join(f"    {line}" for line in lines)

    blocks = [
        "# Results",
        f"This folder holds the predictions of {plural(runs, 'run')}, and their report in `report.md` and "
        f"`report.html`. The settings, software and compute are in `tables/appendix.md`. It was written by nerbench "
        f"{VERSION}.",
        "The texts are masked, so it holds none of the corpora's words." if no_text else "",
        "To compute every score and test again from the predictions, run this here:",
        indented(["nerbench report ."]),
    ]
    if study.configs:
        blocks += ["To train and test everything again:"]
        blocks += [indented([f"nerbench --config {name} --out rerun" for name in study.configs])]
    if study.needed:
        blocks += ["Those configs read these files, which are not included:", indented(study.needed)]
    return "\n\n".join(filter(None, [*blocks, *study.caveats])) + "\n"
