"""Runs without the words of their corpus, which still give the same scores and tests."""

import re
from collections.abc import Sequence
from typing import Any

from benchmark.corpora.groups import copy_sets
from benchmark.files import as_json_lines, json_lines
from benchmark.protocols.budgets import SubsetRecord
from benchmark.store.further import further_files, read_further
from benchmark.store.predictions import PREDICTIONS, checksum
from benchmark.store.stored import Marks, StoredRun


class Mask:
    """A masked text keeps its spaces, by which a mention's length is counted. An id may be a title, so it goes too."""

    def __init__(self, runs: Sequence[StoredRun]) -> None:
        folds = {(run.identity.test_set, run.identity.fold): run for run in runs}.values()
        self._originals = copy_sets(dict.fromkeys(document.text for run in folds for document in run.tested()))
        self._texts: dict[str, int] = {}
        self._ids: dict[str, int] = {}
        # A later stage of a sequence knows its parent by the checksum of its predictions.
        wanted = {run.record.stage.parent_predictions for run in runs if run.record.stage}
        parents = (run for run in runs if run.checksums[PREDICTIONS] in wanted)
        self._checksums = {run.checksums[PREDICTIONS]: checksum(self.files_of(run)[PREDICTIONS]) for run in parents}

    def text(self, text: str) -> str:
        """It ends in a number that its copies share, so a report still sees when two corpora are not independent."""
        number = self._texts.setdefault(self._originals.get(text, text), len(self._texts))
        return re.sub(r"\S", "*", text) + f" {number}"

    def id(self, id: str) -> str:
        return str(self._ids.setdefault(id, len(self._ids)))

    def files_of(self, run: StoredRun) -> dict[str, bytes]:
        """Those that hold texts or ids."""
        files = {}
        for name in run.checksums:
            lines = [line | {"id": self.id(line["id"])} for _, line in json_lines(run.folder / name)]
            files[name] = as_json_lines(map(self._line, lines)).encode()
        for path in further_files(run.folder):
            test = read_further(path)
            documents = [(self.id(id), self.text(text), gold, found) for id, text, gold, found in test.documents]
            masked = test.model_copy(update={"documents": documents}).model_dump_json(exclude_none=True)
            files[path.relative_to(run.folder).as_posix()] = masked.encode()
        return files

    def _line(self, line: dict[str, Any]) -> dict[str, Any]:
        kept = {name: line[name] for name in ("id", "gold", "seen", "spans", "spans_seen") if name in line}
        return kept | ({"text": self.text(line["text"])} if "text" in line else {})

    def change_record(self, record: dict[str, Any]) -> None:
        """Notes of a plugin, and on what was left out, may quote the text."""
        record["notes"], record["facts"]["left_out"] = [], []
        if stage := record["stage"]:
            stage["parent_predictions"] = self._checksums.get(stage["parent_predictions"], stage["parent_predictions"])
        for subset in record["subsets"].values():
            subset["unmasked"] = SubsetRecord(**subset).digest  # so that a run added later is compared with it
            subset["ids"] = list(map(self.id, subset["ids"]))

    def marks(self, run: StoredRun, marks: Marks) -> Marks:
        facts = marks.facts and marks.facts.model_copy(update={"left_out": []})
        return marks.model_copy(update={"facts": facts, "unique_string": run.analysis.unique_string})
