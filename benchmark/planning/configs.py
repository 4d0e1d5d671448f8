"""The systems of an experiment, each with the option values and tuning grid that the user gave it."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from benchmark.errors import InputError, unknown
from benchmark.experiment import EVERY_SYSTEM, Experiment
from benchmark.options import option_defaults, option_fields, options_as_json
from benchmark.registry import Plugin, find_system
from benchmark.system import AnswersQuestions, System

log = logging.getLogger("nerbench")

STEP_REFERENCE = "msqa"  # under a budget, its steps are everyone's
_BUDGET_EPOCHS = 10


@dataclass(frozen=True)
class SystemConfig:
    plugin: Plugin
    recipe: str
    values: Mapping[str, Any]
    grid: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    _described: dict[str, dict[str, Any]] = field(default_factory=dict, init=False, compare=False)

    def trials(self, budget: int | None) -> list[dict[str, Any]]:
        """Every point of the grid; one empty point if there is no grid, or nothing to train on."""
        # Sorted, since trials and their checkpoints are numbered, and a run's key ignores the order of the flags.
        grid = {name: self.grid[name] for name in sorted(self.grid) if budget != 0 and name not in self.idle(budget)}
        return [dict(zip(grid, point, strict=True)) for point in product(*grid.values())]

    def idle(self, budget: int | None) -> tuple[str, ...]:
        """The options that decide nothing at this budget."""
        return self.plugin.system.length_options if budget else ()

    def create(self, budget: int | None, trial: Mapping[str, Any] | None = None) -> System:
        return self.plugin.create({**self.values, **(trial or {})}, self.recipe, budget)

    def changed_options(self, budget: int | None) -> list[str]:
        options = self.create(budget, self.trials(None)[0]).options
        recipe = option_defaults(self.plugin.system, self.recipe, budget)
        given = self.values.keys() - self.idle(budget)
        return [name for name in recipe if name in given and getattr(options, name) != recipe[name]]

    def identify(self, budget: int | None) -> tuple[dict[str, Any], dict[str, list[Any]]]:
        """The fixed options and the grid, with models and files named by content."""
        trials = self.trials(budget)
        described = [self._describe(self.create(budget, trial)) for trial in trials]
        varying = [name for name in described[0] if any(other[name] != described[0][name] for other in described)]
        tuned = [*trials[0], *varying]
        fixed = {name: value for name, value in described[0].items() if name not in (*tuned, *self.idle(budget))}
        return fixed, {name: list(dict.fromkeys(options[name] for options in described)) for name in tuned}

    def _describe(self, system: System) -> dict[str, Any]:
        # Asking for resources may mean a request to the Hub, or hashing gigabytes.
        if (key := repr(system.options)) not in self._described:
            self._described[key] = options_as_json(system.options) | system.resources()
        return self._described[key]


def configure_systems(experiment: Experiment, recipe: str) -> list[SystemConfig]:
    configs = [_config_named(name, experiment, recipe) for name in experiment.systems]
    _require_known_targets(experiment, configs)
    for config in configs:
        given = config.grid.keys() | config.values.keys()
        if config.plugin.label == STEP_REFERENCE:
            given -= _values_for(experiment, STEP_REFERENCE).keys()
        if idle := sorted(given & set(config.idle(any(experiment.budgets)))):
            log.warning(f"{config.plugin.label}: under a budget the steps are fixed, whatever {', '.join(idle)} is")
        for trial in config.trials(None):
            config.create(None, trial)
    if not experiment.forgetting:
        return configs
    for config in configs:
        if not issubclass(config.plugin.system, AnswersQuestions):
            raise InputError(f"{config.plugin.label} cannot answer SQuAD's questions, so it has none to forget")
    without_replay = [replace(c, values={**c.values, "replay": 0}) for c in configs if c.values.get("replay")]
    return without_replay + configs


def step_reference(experiment: Experiment, recipe: str) -> SystemConfig:
    """Epochs given to every system are meant for the full data, so they do not reach it."""
    lengths = find_system(STEP_REFERENCE).system.length_options
    shared = {name: value for name, value in experiment.set.get(EVERY_SYSTEM, {}).items() if name not in lengths}
    narrowed = experiment.model_copy(update={"tune": {}, "set": experiment.set | {EVERY_SYSTEM: shared}})
    reference = _config_named(STEP_REFERENCE, narrowed, recipe)
    return replace(reference, values={"epochs": _BUDGET_EPOCHS, "min_steps": 0, **reference.values})


def _config_named(name: str, experiment: Experiment, recipe: str) -> SystemConfig:
    """Later layers win: values for every system, for this system, of the variant, for the variant."""
    plugin = _plugin_of(name, experiment)
    variant = {key: value for key, value in experiment.variants.get(name, {}).items() if key != "system"}
    fields = option_fields(plugin.system)
    values = {key: value for key, value in _shared_values(experiment).items() if key in fields}
    values |= _values_for(experiment, plugin.name, plugin.label) | variant
    if name in experiment.variants:
        values |= _values_for(experiment, name)
        plugin = replace(plugin, name=name, label=name)
    for pinned in sorted(values.keys() & experiment.tune.keys() - variant.keys()):
        log.warning(f"{plugin.label}.{pinned} is set, so it is not tuned")
    grid = {key: points for key, points in experiment.tune.items() if key in fields and key not in values}
    return SystemConfig(plugin, recipe, values, grid)


def _plugin_of(name: str, experiment: Experiment) -> Plugin:
    system = experiment.variants[name].get("system") if name in experiment.variants else name
    if not isinstance(system, str):
        raise InputError(f"variant '{name}' must name its system, as in system = \"roberta\"")
    return find_system(system)


def _shared_values(experiment: Experiment) -> dict[str, Any]:
    flags = {"replay": experiment.replay, "squad_train": experiment.squad_train}
    return {key: value for key, value in flags.items() if value} | experiment.set.get(EVERY_SYSTEM, {})


def _values_for(experiment: Experiment, *names: str) -> dict[str, Any]:
    lowered = {name.lower() for name in names}
    return {k: v for target, values in experiment.set.items() if target.lower() in lowered for k, v in values.items()}


def _require_known_targets(experiment: Experiment, configs: list[SystemConfig]) -> None:
    targets = [name for config in configs for name in (config.plugin.label, config.plugin.name)]
    targets += [
        *experiment.variants,
        *(str(variant.get("system")) for variant in experiment.variants.values()),
    ]
    targets += experiment._listed_in_file
    if any(experiment.budgets):
        targets.append(STEP_REFERENCE)
    for target in experiment.set:
        if target != EVERY_SYSTEM and target.lower() not in map(str.lower, targets):
            raise InputError(f"--set names a system that is not in this run: {unknown('system', target, targets)}")
    options = sorted({name for config in configs for name in option_fields(config.plugin.system)})
    for name in [*experiment.tune, *_shared_values(experiment)]:
        left_out = (_plugin_of(system, experiment) for system in experiment._listed_in_file)
        if name not in options and not any(name in option_fields(plugin.system) for plugin in left_out):
            raise InputError(f"no system in this run has that option: {unknown('option', name, options)}")
