"""Rows grouped by what may be compared: a test_set for each test set, a comparison for each budget on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from benchmark.documents import EntityType
from benchmark.files import slug
from benchmark.metrics.significance import Counts, Significance, compare
from benchmark.metrics.spans import count_matches
from benchmark.store.predictions import Result
from benchmark.store.record import CorpusRecord
from reports.comparing.labels import label_rows
from reports.comparing.rows import Row, grouped, make_rows


@dataclass(frozen=True, eq=False)
class Comparison:
    """The rows of one comparison table."""

    stem: str  # of its files
    corpus_title: str
    budget: int | None
    rows: Sequence[Row]

    @property
    def title(self) -> str:
        setting = {None: "", 0: ", zero-shot"}.get(self.budget, f", {self.budget} mentions a type")
        return self.corpus_title + setting

    @cached_property
    def labels(self) -> dict[Row, str]:
        return dict(zip(self.rows, label_rows(self.rows), strict=True))

    @cached_property
    def types(self) -> list[EntityType]:
        """In order of family."""
        by_name = {kind.name: kind for row in self.rows for kind in row.record.corpus.types}
        return sorted(by_name.values(), key=lambda kind: (kind.family, kind.name))

    @cached_property
    def ranked(self) -> list[Row]:
        """The rows that are held against each other: those on the same folds and, under a budget, subsets."""
        alike = grouped(self.rows, lambda row: (row.folds, row.subsets if self.budget else ()))
        return max(alike.values(), key=lambda rows: (len(rows) > 1, len(rows[0].folds), len(rows), len(rows[0].runs)))

    @cached_property
    def significance(self) -> dict[str, Significance]:
        """By metric, indexed like `ranked`. Empty if a fold has a single test document."""
        if any(run.record.sizes["test"].documents < 2 for run in self.ranked[0].runs):
            return {}
        return compare([self._counts(row) for row in self.ranked], seeds_are_shared=bool(self.budget))

    def letter(self, row: Row) -> str:
        turns, position = divmod(self.rows.index(row), 26)
        return chr(ord("a") + position) + (str(turns) if turns else "")

    def file_name(self, row: Row) -> str:
        names = [slug(other.system).lower() for other in self.rows]
        name = slug(row.system).lower()
        return f"{name}-{self.letter(row)}" if names.count(name) > 1 else name

    def _counts(self, row: Row) -> Counts:
        names = [kind.name for kind in self.types]
        return {
            fold: {run.record.identity.seed: count_matches(*run.spans, names) for run in runs}
            for fold, runs in row.by_fold.items()
        }


@dataclass(frozen=True, eq=False)
class TestSet:
    stem: str
    title: str
    rows: Sequence[Row]

    @property
    def corpus(self) -> CorpusRecord:
        return min(self.rows, key=lambda row: row.record.is_outside).record.corpus

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """Full data first, then budgets from the smallest."""
        by_budget = grouped(self.rows, lambda row: row.budget)
        return [
            Comparison(self.stem + ("" if budget is None else f"-t{budget}"), self.title, budget, by_budget[budget])
            for budget in sorted(by_budget, key=lambda budget: -1 if budget is None else budget)
        ]


def _test_name(runs: Sequence[Result]) -> str:
    """Where training corpora differ, the rows name them and the title does not."""
    names = {run.record.corpus.name for run in runs}
    return min(names) if len(names) == 1 else min(name.rpartition(" to ")[2] for name in names)


def group_by_test_set(runs: Sequence[Result]) -> list[TestSet]:
    by_test_set = grouped(runs, lambda run: run.record.identity.test_set)
    names = {test_set: _test_name(group) for test_set, group in by_test_set.items()}
    stems = [slug(name).lower() for name in names.values()]
    test_sets = []
    for (test_set, name), stem in zip(names.items(), stems, strict=True):
        if stems.count(stem) > 1:
            name, stem = f"{name} (test set {test_set[:6]})", f"{stem}-{test_set[:6]}"
        test_sets.append(TestSet(stem, name, make_rows(by_test_set[test_set])))
    return sorted(test_sets, key=lambda test_set: test_set.stem)
