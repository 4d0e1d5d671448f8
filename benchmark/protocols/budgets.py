"""Choosing the fewest documents that hold t mentions of every type (thesis 4.4.1)."""

import atexit
import contextlib
import random
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from benchmark.documents import Document

# A limit on nodes and not on seconds, so that a slow machine picks the same documents.
_MOST_NODES = 20_000

_Profile = tuple[int, ...]  # a document's number of mentions of each type


@dataclass(frozen=True)
class Subset:
    documents: list[Document]
    exact: bool  # every type occurs exactly t times
    proven_smallest: bool


def choose_subset(documents: Sequence[Document], types: Sequence[str], budget: int, seed: int) -> Subset:
    """Where no exact subset exists: at least min(t, available) a type, least excess, then fewest documents."""
    if budget == 0:
        return Subset([], exact=True, proven_smallest=True)
    # Documents with one profile are interchangeable, so their binary variables add up to one integer.
    alike: dict[_Profile, list[int]] = defaultdict(list)
    for index, document in enumerate(documents):
        if counts := Counter(span.type for span in document.spans):
            alike[tuple(counts[name] for name in types)].append(index)
    shuffler = random.Random(seed)
    profiles = shuffler.sample(sorted(alike), len(alike))
    supply = [len(alike[profile]) for profile in profiles]
    wanted = [min(budget, available) for available in _mentions(profiles, supply, len(types))]

    taken, proven = _solve(profiles, supply, wanted, total=sum(wanted))
    if taken is None:
        leanest, proven_lean = _solve(profiles, supply, wanted, total=None)
        leanest = leanest or supply
        taken, proven_few = _solve(profiles, supply, wanted, sum(_mentions(profiles, leanest, len(types))))
        taken, proven = taken or leanest, proven and proven_lean and proven_few

    chosen = [i for profile, n in zip(profiles, taken, strict=True) for i in shuffler.sample(alike[profile], n)]
    subset = [documents[index] for index in sorted(chosen)]
    recount = Counter(span.type for document in subset for span in document.spans)
    if any(recount[name] < least for name, least in zip(types, wanted, strict=True)):
        raise RuntimeError(f"the solver returned a subset below the budget of {budget}")
    return Subset(subset, all(recount[name] == budget for name in types), proven)


def _mentions(profiles: Sequence[_Profile], taken: Sequence[int], types: int) -> list[int]:
    return [sum(profile[kind] * n for profile, n in zip(profiles, taken, strict=True)) for kind in range(types)]


def _solve(
    profiles: Sequence[_Profile], supply: Sequence[int], wanted: Sequence[int], total: int | None
) -> tuple[list[int] | None, bool]:
    """The fewest documents with `total` mentions in all, or without one, the fewest mentions.

    Returns how many of each profile to take (None if nothing fits), and whether that answer is proven.
    """
    import highspy
    import pulp

    if not profiles:
        return [], True
    problem = pulp.LpProblem("budget", pulp.LpMinimize)
    take = [problem.add_variable(f"take{index:07}", 0, most, "Integer") for index, most in enumerate(supply)]
    per_type = [
        pulp.lpSum(profile[kind] * variable for profile, variable in zip(profiles, take, strict=True) if profile[kind])
        for kind in range(len(wanted))
    ]
    problem += pulp.lpSum(per_type if total is None else take)
    is_exact = total == sum(wanted)
    for mentions, least in zip(per_type, wanted, strict=True):
        if least:
            problem += (mentions == least) if is_exact else (mentions >= least)
    if total is not None and not is_exact:
        problem += pulp.lpSum(per_type) <= total

    class InterruptibleHighs(pulp.HiGHS):  # type: ignore[misc]
        def callSolver(self, problem: Any) -> None:
            _run_interruptibly(problem.solverModel)

    # PuLP 3 has no name for a solve that reached the node limit, and raises KeyError.
    with contextlib.suppress(KeyError):
        problem.solve(InterruptibleHighs(msg=False, gapRel=0, mip_max_nodes=_MOST_NODES))
    # PuLP 3 and 4 report status differently, so HiGHS is asked directly.
    model = problem.solverModel
    proven = model.getModelStatus() in (
        highspy.HighsModelStatus.kOptimal,
        highspy.HighsModelStatus.kInfeasible,
    )
    solution = model.getSolution()
    return ([round(value) for value in solution.col_value] if solution.value_valid else None), proven


def _run_interruptibly(model: Any) -> None:
    """Python cannot answer Ctrl-C inside a call into HiGHS, so the call is made in another thread."""
    while model.is_solver_running():  # an interrupted solve may still be stopping
        time.sleep(0.05)
    model.HandleUserInterrupt = True
    thread = model.startSolve()
    try:
        while thread.is_alive():
            thread.join(0.1)
    except KeyboardInterrupt:
        model.cancelSolve()
        atexit.register(thread.join)  # it may take seconds to stop, and Python aborts if it ends before that
        raise
