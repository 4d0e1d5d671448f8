"""A run: one system, trained on one split with one seed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from benchmark.lists import grouped
from benchmark.planning.system_config import SystemConfig
from benchmark.protocols.probes import Probe
from benchmark.protocols.splits import Split
from benchmark.protocols.tuning import Trial
from benchmark.store.record import Record
from benchmark.system import Task


@dataclass(frozen=True, eq=False)
class Run:
    record: Record  # without its results
    config: SystemConfig
    split: Split
    resources: list[dict[str, str]]  # for each trial, the revisions and hashes that stand in the key
    rerun: dict[str, object]  # the settings of an experiment that has just this run
    probe: Probe | None = None
    earlier_trials: dict[int, Trial] = field(default_factory=dict)  # by number, from a stored run with other --trials
    members: dict[str, list["Run"]] = field(default_factory=dict)  # by option, a composite's voters and teachers
    trained_in: Path | None = None  # a stored run that differs only in its test documents, and has kept its model
    detail: str = ""  # stands in its title in place of the fold and seed

    @property
    def all_members(self) -> list["Run"]:
        """With those of its members."""
        return [run for named in self.members.values() for member in named for run in (*member.all_members, member)]

    @property
    def title(self) -> str:
        return f"{self.record.identity.system} ({self.detail})" if self.detail else self.record.title

    @property
    def task(self) -> Task:
        """With lists of its own, since a system may shuffle or extend them."""
        return Task(
            train=list(self.split.train),
            validation=list(self.split.validation),
            unlabelled=list(self.split.unlabelled),
            types=list(self.record.corpus.types),
            seed=self.record.identity.seed,
            step_limit=self.record.identity.step_limit,
        )

    @property
    def can_work(self) -> bool:
        """False for a system that needs training documents and gets none. It scores 0."""
        system = self.config.plugin.system
        return self.record.identity.budget != 0 or system.zero_shot or not system.learns()


def by_corpus(runs: Iterable[Run]) -> list[list[Run]]:
    return list(grouped(runs, lambda run: (run.record.identity.test_set, run.record.identity.training_set)).values())
