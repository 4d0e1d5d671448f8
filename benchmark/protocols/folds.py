"""Fold permutations, fixed splits and fixed samples. Nothing here depends on the run's seed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from benchmark.documents import Document
from benchmark.errors import InputError
from benchmark.hashing import hash_value

Splits = Mapping[str, Sequence[Document]]


@dataclass(frozen=True)
class Permutation:
    """The names of the splits that play each role."""

    train: tuple[str, ...]
    validation: str
    test: str


def complete_splits(splits: Splits, corpus_name: str) -> Splits:
    """Cuts an unsplit corpus into five folds, and holds out a tenth of training if validation is missing."""
    if set(splits) in ({"all"}, {"train"}):
        folds = _cut(next(iter(splits.values())), 5)
        if not all(folds):
            raise InputError(
                f"{corpus_name}: too few different documents to cut into five folds; "
                "name the splits with --train and --test"
            )
        return {f"fold_{number}": fold for number, fold in enumerate(folds, 1)}
    if "fold_1" in splits:
        if len(splits) < 3:
            raise InputError(f"{corpus_name}: permutations need at least three folds, not {len(splits)}")
        return splits
    for role in ("train", "test"):
        if role not in splits:
            raise InputError(f"{corpus_name}: no {role} split; name one with --{role}")
    if "validation" in splits:
        return splits
    held_out = _cut(splits["train"], 10)[-1]
    held_texts = {document.text for document in held_out}
    train = [document for document in splits["train"] if document.text not in held_texts]
    return {"train": train, "validation": held_out, "test": splits["test"]}


def permutations(splits: Splits) -> list[Permutation]:
    """For five folds, thesis table 4.3: 123/4/5, 512/3/4, 451/2/3, 345/1/2, 234/5/1."""
    if "test" in splits:
        return [Permutation(("train",), "validation", "test")]
    folds = [f"fold_{number}" for number in range(1, len(splits) + 1)]
    rotations = [folds[-shift:] + folds[:-shift] for shift in range(len(folds))]
    return [Permutation(tuple(order[:-2]), order[-2], order[-1]) for order in rotations]


def fixed_sample(documents: Sequence[Document], size: int | None) -> list[Document]:
    """The same documents every time, in their own order. A larger sample contains a smaller one."""
    if size is None or size >= len(documents):
        return list(documents)
    shuffled = sorted(range(len(documents)), key=lambda index: hash_value([index, documents[index].text]))
    return [documents[index] for index in sorted(shuffled[:size])]


def _cut(documents: Sequence[Document], parts: int) -> list[list[Document]]:
    """Copies of one text go to one part, so that none is both trained and tested on."""
    texts = sorted({document.text for document in documents}, key=hash_value)
    part_of = {text: position % parts for position, text in enumerate(texts)}
    return [[document for document in documents if part_of[document.text] == part] for part in range(parts)]
