"""The documents that each run gets: permutations, fixed samples and budget subsets."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from benchmark.corpora.statistics import count_shared_texts
from benchmark.documents import Corpus, Document, Size
from benchmark.errors import InputError
from benchmark.experiment import Experiment
from benchmark.hashing import hash_documents, hash_value
from benchmark.protocols.budgets import Subset, choose_subset
from benchmark.protocols.folds import complete_splits, fixed_sample, permutations
from benchmark.protocols.unlabelled import HeldOutText, read_unlabelled

log = logging.getLogger("nerbench")


@dataclass(frozen=True)
class Split:
    """One run's documents."""

    train: Sequence[Document]
    validation: Sequence[Document]
    test: Sequence[Document]
    unlabelled: Sequence[Document] = ()
    subsets: dict[str, Subset] = field(default_factory=dict)

    @cached_property
    def sizes(self) -> dict[str, Size]:
        return {role: Size.of(getattr(self, role)) for role in ("train", "validation", "test")}

    @cached_property
    def duplicates(self) -> int:
        """The test texts that also stand in training or validation."""
        return count_shared_texts(self.test, [*self.train, *self.validation])

    @cached_property
    def training_hash(self) -> str:
        return hash_value([hash_documents(self.train), hash_documents(self.validation)])


class Splitter:
    """Cuts a corpus as an experiment asks."""

    def __init__(self, corpus: Corpus, experiment: Experiment) -> None:
        self.corpus = corpus
        splits = complete_splits(corpus.splits, corpus.name)
        orders = permutations(splits)
        self.folds = {
            number: Split(
                fixed_sample([document for name in order.train for document in splits[name]], experiment.max_train),
                fixed_sample(splits[order.validation], experiment.max_validation),
                fixed_sample(splits[order.test], experiment.max_test),
            )
            for number, order in enumerate(orders, 1)
        }
        self.whole_splits, self.permutations = splits, orders  # before any sampling
        self._whole_tests = {number: splits[order.test] for number, order in enumerate(orders, 1)}
        self.test_set = hash_value([hash_documents(fold.test) for fold in self.folds.values()])
        self.training_set = hash_value(
            [hash_documents(part) for fold in self.folds.values() for part in (fold.train, fold.validation)]
        )
        self._splits: dict[tuple[int, int, int, bool], Split] = {}
        self._own_text = read_unlabelled(experiment.unlabelled, experiment.encoding)
        self.own_text_hash = hash_documents(self._own_text) if self._own_text else ""
        self._test_text: dict[int, set[str]] = {}

    def chosen_folds(self, asked: Sequence[int] | None) -> Sequence[int]:
        for number in asked or self.folds:
            if number not in self.folds:
                has = "its own splits, so only fold 1" if len(self.folds) == 1 else f"folds 1 to {len(self.folds)}"
                raise InputError(f"--folds {number}: {self.corpus.name} has {has}")
            for role, size in self.folds[number].sizes.items():
                if not size.mentions and role != "validation":
                    raise InputError(f"{self.corpus.name}: the {role} documents of fold {number} hold no mentions")
        return asked or list(self.folds)

    def split(self, fold: int, budget: int | None, seed: int, tuned: bool) -> Split:
        if budget is None:
            whole = self.folds[fold]
            if tuned and not any(document.spans for document in whole.validation):
                raise InputError(f"--tune: the validation documents of fold {fold} hold no mentions")
            return whole
        if (key := (fold, budget, seed, tuned)) not in self._splits:
            self._splits[key] = (self._with_validation if tuned else self._under_budget)(fold, budget, seed)
        return self._splits[key]

    def with_all_unlabelled(self, split: Split, fold: int) -> Split:
        """For a system that learns from unlabelled text: the user's own is added, and near copies of test text go."""
        if fold not in self._test_text:
            test, offered = HeldOutText(self._whole_tests[fold]), [*self.folds[fold].train, *self._own_text]
            self._test_text[fold] = {document.text for document in offered if test.is_in(document)}
            if dropped := sum(document.text in self._test_text[fold] for document in self._own_text):
                log.warning(f"--unlabelled: {dropped:,} documents hold test text of fold {fold}, and are left out")
        offered = _apart([*split.unlabelled, *self._own_text], split.train, split.validation)
        return replace(split, unlabelled=[d for d in offered if d.text not in self._test_text[fold]])

    def _under_budget(self, fold: int, budget: int, seed: int) -> Split:
        whole = self.folds[fold]
        subset = self._subset(whole.train, budget, seed)
        unlabelled = [document.without_spans() for document in _apart(whole.train, subset.documents, whole.test)]
        return Split(subset.documents, (), whole.test, unlabelled, {"train": subset})

    def _with_validation(self, fold: int, budget: int, seed: int) -> Split:
        whole, plain = self.folds[fold], self.split(fold, budget, seed, tuned=False)
        subset = self._subset(_apart([*whole.train, *whole.validation], plain.train, whole.test), budget, seed)
        if not subset.documents:
            raise InputError(f"--tune: a budget of {budget} leaves no mentions to validate on in fold {fold}")
        subsets = plain.subsets | {"validation": subset}
        return Split(plain.train, subset.documents, plain.test, _apart(plain.unlabelled, subset.documents), subsets)

    def _subset(self, documents: Sequence[Document], budget: int, seed: int) -> Subset:
        return choose_subset(documents, [kind.name for kind in self.corpus.types], budget, seed)


def _apart(documents: Sequence[Document], *others: Sequence[Document]) -> list[Document]:
    texts = {document.text for group in others for document in group}
    return [document for document in documents if document.text not in texts]
