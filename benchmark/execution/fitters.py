"""Setting up the fitting of a run, and of those of its members that have to be fitted after all."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from benchmark.execution.environment import Environment, Placement
from benchmark.execution.fitting import Fitted, Fitter, load_watched
from benchmark.execution.member_work import MemberWork
from benchmark.execution.members import Members
from benchmark.execution.monitor import RunMonitor, Show
from benchmark.planning.run import Run
from benchmark.store.folder import Store
from benchmark.store.stored import StoredRun

log = logging.getLogger("nerbench")


@dataclass(frozen=True)
class Fitters:
    store: Store
    placement: Placement
    show: Show
    checkpoint_seconds: float
    member_folders: Mapping[str, Path | None]  # by key, where the plan found members stored

    def of(self, run: Run, checkpoints: Path) -> Fitter:
        environment = Environment(run.config.backend, self.placement)
        environment.take_over_process()
        work = {option: [self._work(member, checkpoints) for member in named] for option, named in run.members.items()}
        members = Members(run.config.plugin.system.member_options, work)
        return Fitter(run, environment, self.show, checkpoints, self.checkpoint_seconds, members)

    def _work(self, member: Run, checkpoints: Path) -> MemberWork:
        key = member.record.identity.key
        stored = self.store.find(member.record, also=self.member_folders.get(key))
        fit = partial(self._fit_or_load, member, stored, checkpoints / f"member-{key}")
        return MemberWork(member, stored, self.store.labels(member.record), fit)

    def _fit_or_load(self, member: Run, stored: StoredRun | None, checkpoints: Path) -> Fitted:
        plugin = member.config.plugin
        if stored:
            member = replace(member, earlier_trials=dict(enumerate(stored.record.trials)))
        fitter = self.of(member, checkpoints)
        # A system that does not learn is made anew, at no cost, and so gets today's server.
        if not (stored and stored.has_model and plugin.system.learns() and not member.members):
            log.info(f"Fitting {member.title} as a member.")
            with plugin.contained():
                return fitter.fit()
        monitor = RunMonitor(member.task, None, self.show)
        return Fitted(load_watched(stored, self.placement.asked, member, monitor), monitor, stored.record)
