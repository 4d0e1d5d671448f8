"""What can be known before any training: settings that cannot work, and the size of the job."""

import logging
from collections import defaultdict
from collections.abc import Sequence

from benchmark.errors import InputError
from benchmark.planning.plan import Run
from benchmark.store.folder import Store
from benchmark.system import Saves

log = logging.getLogger("nerbench")


def check_systems(runs: Sequence[Run]) -> None:
    checked = set()
    for run in runs:
        budget, plugin = run.setup.identity.budget, run.config.plugin
        for trial in run.config.trials(budget) if run.can_work else ():
            system = run.config.create(budget, trial)
            if (key := (plugin.name, repr(system.options))) not in checked:
                checked.add(key)
                try:
                    system.check(run.setup.corpus.types)
                except InputError as error:
                    raise InputError(f"{plugin.label}: {error}") from error


def warn_of_leaks(runs: Sequence[Run]) -> None:
    shared: dict[int, int] = defaultdict(int)
    for setup in (run.setup for run in runs):
        shared[setup.identity.fold] = max(shared[setup.identity.fold], setup.duplicates)
    if total := sum(shared.values()):
        log.warning(f"{total} test texts have a duplicate in training or validation, which flatters memorising")


def warn_of_missing_models(runs: Sequence[Run], store: Store, force: bool) -> None:
    unable = {run.setup.identity.system for run in runs if not issubclass(run.config.plugin.system, Saves)}
    if unable:
        log.warning(f"no model can be kept of {', '.join(sorted(unable))}, for lack of save and load")
    able = [run.setup for run in runs if run.can_work and run.setup.identity.system not in unable]
    if not force and (bare := sum(bool(store.find(setup)) and not store.has_model(setup) for setup in able)):
        log.warning(f"{bare} stored runs kept no model; add --force to train them again")
