import random
from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmark import Document, load_corpus
from benchmark.protocols import budgets
from benchmark.protocols.budgets import choose_subset
from tests.helpers import toy_documents

TYPES = ["A", "B", "C"]


def counted(documents):
    return Counter(span.type for document in documents for span in document.spans)


@given(st.lists(st.text("ABC", max_size=4), max_size=9), st.integers(1, 4), st.integers(0, 9))
def test_the_subset_is_the_brute_force_best(kinds, budget, seed):
    documents = [
        Document.from_sentences(str(number), [list(text)], [(at, at + 1, kind) for at, kind in enumerate(text)])
        for number, text in enumerate(kinds)
    ]
    available = counted(documents)
    enough = [
        subset
        for size in range(len(documents) + 1)
        for subset in combinations(documents, size)
        if all(counted(subset)[kind] >= min(budget, available[kind]) for kind in TYPES)
    ]
    found = choose_subset(documents, TYPES, budget, seed)
    assert tuple(found.documents) in enough
    assert (counted(found.documents).total(), len(found.documents)) == min((counted(s).total(), len(s)) for s in enough)
    assert found.exact == any(counted(subset) == dict.fromkeys(TYPES, budget) for subset in enough)
    assert found.proven_smallest


def test_seeds_break_ties_differently_and_repeatably():
    first, again, other = (choose_subset(toy_documents(80), ["LOC", "PER"], 5, seed).documents for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("budget", [10, 20, 50, 100])
def test_mit_restaurant_has_exact_subsets(real_data, budget):
    corpus = load_corpus("mit-restaurant")
    names = [kind.name for kind in corpus.types]
    assert counted(choose_subset(corpus.splits["train"], names, budget, 1).documents) == dict.fromkeys(names, budget)


def test_bionlp13cg_falls_back_for_its_rare_types(real_data):
    corpus = load_corpus("bionlp13cg")
    subset = choose_subset(corpus.splits["train"], [kind.name for kind in corpus.types], 50, 1)
    found = counted(subset.documents)
    assert not subset.exact
    assert all(found[name] >= min(50, available) for name, available in counted(corpus.splits["train"]).items())


def test_a_solve_that_is_cut_short_still_meets_the_budget_and_says_so(monkeypatch):
    monkeypatch.setattr(budgets, "_MOST_NODES", 0)
    shuffler, names = random.Random(0), "ABCDEFGH"
    texts = [shuffler.choices(names, k=shuffler.randint(5, 20)) for _ in range(60)]
    documents = [Document.from_sentences("", [t], [(at, at + 1, kind) for at, kind in enumerate(t)]) for t in texts]
    subset = choose_subset(documents, list(names), 20, seed=1)
    assert not subset.proven_smallest and min(counted(subset.documents).values()) >= 20
