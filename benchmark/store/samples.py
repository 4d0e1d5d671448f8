"""Finding a results folder's test documents in a gold file, so that outside predictions can be cut to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmark.documents import Document
from benchmark.errors import InputError
from benchmark.lists import grouped
from benchmark.store.folder import Store
from benchmark.store.record import Record
from benchmark.store.stored import RECORD, StoredRun, load_run


@dataclass(frozen=True)
class Sample:
    """One fold's test documents."""

    record: Record  # of a run that was tested on them
    places: list[int]  # in the gold file


def find_samples(folder: Path, gold: Sequence[Document]) -> list[Sample]:
    """`folder` is a results folder, or one run's."""
    if not folder.is_dir():
        raise InputError(f"--cut-to {folder}: no such folder")
    runs = [load_run(folder)] if (folder / RECORD).is_file() else Store(folder).load_all()
    own = (run for run in runs if run.status == "finished" and not run.record.is_outside)
    one_each = {(run.record.identity.test_set, run.record.identity.fold): run for run in own}
    found = [(run, places) for _, run in sorted(one_each.items()) if (places := _places(run, gold))]
    by_test_set = list(grouped(found, lambda pair: pair[0].record.identity.test_set).values())
    if not by_test_set:
        raise InputError(
            f"--cut-to {folder}: none of its runs was tested on documents of the gold data, with the same mentions; "
            "if they used --types or --rename, convert the gold data likewise"
        )
    if len(by_test_set) > 1:
        choices = " or ".join(f"{run.folder} ({len(places):,} documents)" for (run, places), *_ in by_test_set)
        raise InputError(f"--cut-to {folder}: several of its test sets fit; name one run, as in {choices}")
    return [Sample(run.record, places) for run, places in by_test_set[0]]


def _places(run: StoredRun, gold: Sequence[Document]) -> list[int]:
    """Empty unless the gold data has them all. A text may stand there twice, so its id is tried first."""
    unused = grouped(range(len(gold)), lambda at: (gold[at].text, gold[at].spans))
    places = []
    for tested in run.tested():
        if not (alike := unused.get((tested.text, tuple(tested.gold)))):
            return []
        places.append(next((at for at in alike if gold[at].id == tested.id), alike[0]))
        alike.remove(places[-1])
    return places
