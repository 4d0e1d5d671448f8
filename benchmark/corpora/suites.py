"""Names that stand for several corpora, each of which keeps its own types and scores."""

import logging
from collections.abc import Sequence

from benchmark.corpora.named import GITHUB, NamedCorpus
from benchmark.files import local_data

log = logging.getLogger("nerbench")

_CROSSNER = f"{GITHUB}/zliucr/CrossNER/2e7ba2a7798c961e3f29fbc51252c5a8d40224bf/ner_data"
_CROSSNER_FILES = {
    "ai": {
        "train.txt": "484217a660f52927bd5157507c22fc103b36306364329f62f80fc8acb897b187",
        "dev.txt": "b47ffda6de5901a454a873feac1bebe782e54ce7edf9deb729cab3d769212eee",
        "test.txt": "7595ad386e0a98067100fe47f86811b38867a236011fee97cfaa90f778c37bcf",
    },
    "literature": dict.fromkeys(("train.txt", "dev.txt", "test.txt"), ""),  # fixed by the commit alone
    "music": {
        "train.txt": "3774c38e0ebbeb4b98dbfae137071e4911e8764cdb7f247599009841f68d9fb5",
        "dev.txt": "e256f1949df52a61a3bb60095a0f41c1060843f1014b0f3d22d8371611b72e78",
        "test.txt": "c66e345f959ac65593f76c6b1bd8c6d75f2a6f0bc197389b2e6700d101fd094c",
    },
    "politics": {
        "train.txt": "1d8be31abb58463349496fe21b13d70114cf015294a9ff9cce77af9b83e8aa84",
        "dev.txt": "4f1f30eb832f4c5fe474f67ca45e875d863bddf0bbe432262d272ef13639fa8f",
        "test.txt": "05cadc5e129d394f7f92b4a052cf4b6ea4c60878d32a833e500cf046c297455f",
    },
    "science": {
        "train.txt": "8f6a26096cc7be6790b5790bf5f5b5c8928d8b73d4632e7d45dc8bffad0504ac",
        "dev.txt": "87ec141c7b41b3b52ec861737c4030d65c6e53954ed3d8106baca8603bbf8f24",
        "test.txt": "3616d59d4d2b9dbf4c1126f8d8ba47ff97886223c95f93649bfd527343e64ced",
    },
}
_CROSSNER_NOTE = "CrossNER is by Liu et al. (2021), MIT licence."
SUITE_PARTS = {_CROSSNER_NOTE: "domain of CrossNER"}  # for a caption, by the note that a suite's corpora share
SUITE_MEMBERS = {
    name: NamedCorpus(name, _CROSSNER_NOTE, f"{_CROSSNER}/{domain}", files, questions_of="crossner")
    for domain, files in _CROSSNER_FILES.items()
    for name in [f"crossner/{domain}"]
}


def without_suites(names: Sequence[str]) -> list[str]:
    """Each suite gives way to its corpora. Of one that lies in `NERBENCH_DATA`, only those that are there count."""
    found = []
    for name in names:
        members = [member for member in SUITE_MEMBERS if member.partition("/")[0] == name.lower()]
        present = list(filter(local_data, members))
        if present and (absent := [member for member in members if member not in present]):
            log.warning(f"{name}: NERBENCH_DATA lacks {', '.join(absent)}, so the suite is run without that")
        found += present or members or [name]
    return list(dict.fromkeys(found))
