"""Budgets (thesis 4.4.1): choosing documents with t mentions of every type, and giving every system equal steps."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from benchmark.contract.documents import Document, EntityType
from benchmark.contract.errors import InputError
from benchmark.contract.system import Task
from benchmark.files import hash_value
from benchmark.plugins.registry import Plugin
from benchmark.protocols.solver import Counts, Program

_Profile = tuple[int, ...]  # a document's number of mentions of each type

_RANDOM_GAP = 0.1  # random costs need not be met to the last digit


@dataclass(frozen=True)
class Subset:
    documents: list[Document]
    exact: bool  # every type occurs exactly t times
    proven_smallest: bool  # of a random one: proven to have the least excess


class SubsetRecord(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    ids: list[str]
    exact: bool
    proven_smallest: bool
    unmasked: str = ""  # in a bundle without text, the digest from before its ids were masked

    @property
    def digest(self) -> str:
        return self.unmasked or hash_value(self.ids)

    @classmethod
    def of(cls, subset: Subset) -> Self:
        return cls(ids=[d.id for d in subset.documents], exact=subset.exact, proven_smallest=subset.proven_smallest)


def choose_subset(
    documents: Sequence[Document], types: Sequence[str], budget: int, seed: int, at_random: bool = False
) -> Subset:
    """Where no exact subset exists: at least min(t, available) a type, with the least excess."""
    if budget == 0:
        return Subset([], exact=True, proven_smallest=True)
    # Documents with one profile are interchangeable, so their binary variables add up to one integer.
    alike: dict[_Profile, list[int]] = defaultdict(list)
    for index, document in enumerate(documents):
        if counts := Counter(span.type for span in document.spans):
            alike[tuple(counts.get(name, 0) for name in types)].append(index)
    shuffler = random.Random(seed)
    profiles = shuffler.sample(sorted(alike), len(alike))
    mentions = np.array(profiles, dtype=np.int64).reshape(len(profiles), len(types))
    supply = np.array([len(alike[profile]) for profile in profiles], dtype=np.int64)
    program = Program(mentions, supply, np.minimum(budget, supply @ mentions))

    choose = _at_random if at_random else _fewest
    chosen, proven = choose(program, [alike[profile] for profile in profiles], shuffler)
    subset = [documents[index] for index in sorted(chosen)]
    recount = Counter(span.type for document in subset for span in document.spans)
    if any(recount[name] < least for name, least in zip(types, program.wanted, strict=True)):
        raise RuntimeError(f"the solver returned a subset below the budget of {budget}")
    return Subset(subset, all(recount[name] == budget for name in types), proven)


def _fewest(program: Program, members: Sequence[list[int]], shuffler: random.Random) -> tuple[list[int], bool]:
    taken, proven = _cheapest(program, np.ones_like(program.supply))
    return _sampled(members, taken, shuffler), proven


def _at_random(program: Program, members: Sequence[list[int]], shuffler: random.Random) -> tuple[list[int], bool]:
    """Puts the documents in a random order, and takes the earliest that give the counts.

    A document costs its place in that order for each of its mentions. As every subset has the same number of
    mentions, neither dense nor sparse documents come cheaper.
    """
    listed = [index for of in members for index in of]
    place = {index: number for number, index in enumerate(shuffler.sample(listed, len(listed)), 1)}
    # No subset needs more documents of one kind than the budget.
    earliest = [sorted(of, key=place.__getitem__)[: program.wanted.max()] for of in members]
    indices = np.array([index for of in earliest for index in of], dtype=np.int64)
    mentions = np.repeat(program.mentions, list(map(len, earliest)), axis=0)
    singly = Program(mentions, np.ones(len(indices), dtype=np.int64), program.wanted)
    costs = mentions.sum(axis=1) * np.array([place[index] for index in indices.tolist()])

    least = int(program.wanted.sum())
    taken, proven = singly.solve(costs, least, _RANDOM_GAP)
    if taken is not None:
        return indices[taken > 0].tolist(), True
    leanest, proven = _leanest(program)
    taken, _ = singly.solve(costs, program.total(leanest), _RANDOM_GAP)
    return _sampled(members, leanest, shuffler) if taken is None else indices[taken > 0].tolist(), proven


def _cheapest(program: Program, costs: NDArray[Any]) -> tuple[Counts, bool]:
    taken, proven = program.solve(costs, total=int(program.wanted.sum()))
    if taken is not None:
        return taken, proven
    leanest, proven_lean = _leanest(program)
    taken, proven_few = program.solve(costs, program.total(leanest))
    return leanest if taken is None else taken, proven and proven_lean and proven_few


def _leanest(program: Program) -> tuple[Counts, bool]:
    """The choice with the fewest mentions in all."""
    taken, proven = program.solve(program.mentions.sum(axis=1), total=None)
    return program.supply if taken is None else taken, proven


def _sampled(members: Sequence[list[int]], taken: Counts, shuffler: random.Random) -> list[int]:
    return [index for of, count in zip(members, taken.tolist(), strict=True) for index in shuffler.sample(of, count)]


class EqualSteps:
    def __init__(self, reference: Plugin, values: Mapping[str, Any], recipe: str, budget: int) -> None:
        """The reference has `budget_options`, which say how long it trains under a budget, and `describe_steps`."""
        system: Any = reference.system
        self._label = reference.label
        self._system: Any = reference.create({**system.budget_options, **values}, recipe, budget)

    @property
    def rule(self) -> str:
        return self._system.describe_steps()

    def steps(self, train: Sequence[Document], types: Sequence[EntityType]) -> int:
        try:
            return self._system.workload(Task(train=train, types=types), []).steps
        except InputError as error:
            raise InputError(f"budgets take their steps from {self._label}, but: {error}") from error
