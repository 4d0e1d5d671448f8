"""Equal steps: under a budget, every gradient-trained system takes as many as the reference system does."""

from collections.abc import Mapping, Sequence
from typing import Any

from benchmark.documents import Document, EntityType
from benchmark.errors import InputError
from benchmark.registry import Plugin
from benchmark.system import SetsBudgetSteps, Task


class EqualSteps:
    def __init__(self, reference: Plugin, values: Mapping[str, Any], recipe: str, budget: int) -> None:
        system = reference.create(values, recipe, budget)
        if not isinstance(system, SetsBudgetSteps):
            raise InputError(f"budgets take their steps from {reference.label}, which must be the built-in system")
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
