"""Extra text without labels, and keeping the test text out of it."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from benchmark.corpora.copies import words_of
from benchmark.corpora.streams import files_in, read_documents
from benchmark.documents import Document
from benchmark.errors import InputError

_RUN_OF_WORDS = 8


def read_unlabelled(sources: Sequence[str], encoding: str) -> list[Document]:
    """A text file holds a document on each line, or is one document if it is reached through its folder."""
    documents = []
    for source in sources:
        is_folder = Path(source).is_dir()
        found = [
            d for file in files_in(source) for d in read_documents(file, encoding, not is_folder) if d.text.strip()
        ]
        if not found:
            where = " in .txt or .jsonl files" if is_folder else ""
            raise InputError(f"--unlabelled {source}: holds no text{where}")
        documents += found
    return documents


class HeldOutText:
    """Recognises test documents whatever their case, spacing and punctuation, and also in parts."""

    def __init__(self, test: Sequence[Document]) -> None:
        self._whole = {_letters(document.text) for document in test} - {""}
        self._holders: dict[int, list[int]] = {}  # the documents in which each run of words stands
        self._sizes = []
        for number, document in enumerate(test):
            self._sizes.append(len(runs := _runs(document.text)))
            for run in runs:
                self._holders.setdefault(run, []).append(number)

    def is_in(self, document: Document) -> bool:
        """Whether it is or has as a line a test document, is mostly test text, or holds most of a test document."""
        if any(_letters(text) in self._whole for text in [document.text, *document.text.splitlines()]):
            return True
        runs = _runs(document.text)
        shared = [self._holders[run] for run in runs if run in self._holders]
        held = Counter(number for holders in shared for number in holders)
        return 2 * len(shared) > len(runs) or any(2 * count > self._sizes[number] for number, count in held.items())


def _letters(text: str) -> str:
    return "".join(words_of(text))


def _runs(text: str) -> set[int]:
    words = words_of(text)
    return {hash(tuple(words[at : at + _RUN_OF_WORDS])) for at in range(len(words) - _RUN_OF_WORDS + 1)}
