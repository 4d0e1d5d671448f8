"""The systems of an experiment, each with the option values and tuning grid that the user gave it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from benchmark.errors import InputError, unknown
from benchmark.experiment import EVERY_SYSTEM, Experiment
from benchmark.options import (
    neutral_values,
    option_defaults,
    option_fields,
    options_as_json,
    options_in_key,
    options_marked,
    search_space_of,
)
from benchmark.protocols.forgetting import replay_options
from benchmark.protocols.tuning import grid_points, search_points
from benchmark.registry import STEP_REFERENCE, Plugin, find_system
from benchmark.system import HasIdleOptions, Range, System

log = logging.getLogger("nerbench")


@dataclass(frozen=True)
class SystemConfig:
    plugin: Plugin
    recipe: str
    values: Mapping[str, Any]
    grid: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    trial_count: int | None = None  # from --trials, which searches a space in place of the grid
    own_steps: bool = False  # a budget sets no step limit
    idle: Mapping[str, Any] = field(default_factory=dict)  # options at their neutral values, as they would do nothing
    _resources: dict[str, dict[str, str]] = field(default_factory=dict, init=False, compare=False)
    _points: dict[int | None, list[dict[str, Any]]] = field(default_factory=dict, init=False, compare=False)

    def trials(self, budget: int | None) -> list[dict[str, Any]]:
        """Every setting to try; one empty one if nothing is tuned, or there is nothing to train on."""
        ignored = self.ignored_options(budget)
        space = {name: values for name, values in self.space.items() if budget != 0 and name not in ignored}
        if not (self.trial_count and space):
            return grid_points({name: self.grid[name] for name in space})
        if budget not in self._points:
            recipe = options_as_json(self.create(budget).options)
            first = {name: self.grid[name][0] if name in self.grid else recipe[name] for name in space}
            self._points[budget] = search_points(space, first, self.trial_count)
        return self._points[budget]

    @property
    def space(self) -> dict[str, Range | Sequence[Any]]:
        """What is tuned. An option that the user sets is not, and --tune gives one its choices."""
        declared = search_space_of(self.plugin.system, self.plugin.label) if self.trial_count else {}
        return {name: values for name, values in declared.items() if name not in self.values} | dict(self.grid)

    def takes_steps(self, budget: int | None) -> bool:
        """Whether it gets a step limit."""
        return bool(budget) and self.plugin.system.gradient_trained and not self.own_steps

    def ignored_options(self, budget: int | None) -> tuple[str, ...]:
        """Those that a budget's step limit overrides."""
        return self.plugin.system.length_options if budget and not self.own_steps else ()

    def create(self, budget: int | None, trial: Mapping[str, Any] | None = None) -> System:
        return self.plugin.create({**self.idle, **self.values, **(trial or {})}, self.recipe, budget)

    def on_plenty(self, documents: int) -> "SystemConfig":
        """For at least this many documents with mentions. An option that they make idle stays out of the key."""
        with self.plugin.contained():
            options = [self.create(None, trial).options for trial in self.trials(None)]
        idle = [set(own.idle_options(documents) if isinstance(own, HasIdleOptions) else ()) for own in options]
        if not (names := set.intersection(*idle)):
            return self
        return replace(self, idle=neutral_values(self.plugin.system, sorted(names)))

    def changed_options(self, budget: int | None) -> dict[str, Any]:
        """Those that the user set away from the recipe, and that can change the result."""
        options = self.create(budget, self.trials(None)[0]).options
        recipe = option_defaults(self.plugin.system, self.recipe, budget)
        given = self.values.keys() - {*self.ignored_options(budget), *options_marked(self.plugin.system, "runtime")}
        values = options_as_json(options)
        return {name: values[name] for name in recipe if name in given and getattr(options, name) != recipe[name]}

    def resources(self, budget: int | None) -> list[dict[str, str]]:
        """For each trial, its models and files by revision or content."""
        found = []
        for trial in self.trials(budget):
            system = self.create(budget, trial)
            # Remembered, since asking may mean a request to the Hub, or hashing gigabytes.
            if (key := repr(system.options)) not in self._resources:
                self._resources[key] = system.resources()
            found.append(self._resources[key])
        return found

    def identify(self, budget: int | None) -> tuple[dict[str, Any], dict[str, list[Any]]]:
        """The fixed options and the grid, as they stand in a run's key."""
        trials, resources = self.trials(budget), self.resources(budget)
        options = [self.create(budget, trial).options for trial in trials]
        described = [options_as_json(own) | named for own, named in zip(options, resources, strict=True)]
        varying = [name for name in described[0] if any(other[name] != described[0][name] for other in described)]
        tuned = [*trials[0], *varying]
        left_out = {*tuned, *self.ignored_options(budget)}
        fixed = options_in_key(options[0])
        absent = option_fields(self.plugin.system).keys() - fixed.keys()  # at their neutral values
        unnamed = {*absent, *options_marked(self.plugin.system, "runtime")}
        fixed |= {name: value for name, value in resources[0].items() if name not in unnamed}
        return (
            {name: value for name, value in fixed.items() if name not in left_out},
            {name: list(dict.fromkeys(trial[name] for trial in described)) for name in tuned},
        )


def configure_systems(experiment: Experiment, recipe: str) -> list[SystemConfig]:
    configs = [_config_named(name, experiment, recipe) for name in experiment.systems]
    _require_known_targets(experiment, configs)
    for config in configs:
        given = config.grid.keys() | config.values.keys()
        if config.plugin.label == STEP_REFERENCE:
            given -= _values_for(experiment, STEP_REFERENCE).keys()
        if ignored := sorted(given & set(config.ignored_options(any(experiment.budgets)))):
            log.warning(f"{config.plugin.label}: under a budget the steps are fixed, whatever {', '.join(ignored)} is")
        with config.plugin.contained():
            for trial in (trials := config.trials(None)):
                config.create(None, trial)
        if not config.space and experiment.trials:
            log.warning(f"--trials: {config.plugin.label} has no search space, or all of it is set, so it is not tuned")
        elif len(trials) < (experiment.trials or 0):
            log.warning(f"--trials: {config.plugin.label} has only {len(trials)} settings to try")
        for name, values in config.grid.items():
            if untried := [str(value) for value in values if all(trial[name] != value for trial in trials)]:
                log.warning(f"--trials {experiment.trials} leaves {name}={','.join(untried)} of --tune untried")
    return configs


def step_reference(experiment: Experiment, recipe: str) -> SystemConfig:
    """The system that sets a budget's steps. A length of training given to all systems is meant for the full data."""
    lengths = find_system(STEP_REFERENCE).system.length_options
    shared = {name: value for name, value in experiment.set.get(EVERY_SYSTEM, {}).items() if name not in lengths}
    narrowed = experiment.model_copy(
        update={"tune": {}, "trials": None, "steps": "equal", "set": experiment.set | {EVERY_SYSTEM: shared}}
    )
    return _config_named(STEP_REFERENCE, narrowed, recipe)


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
    return SystemConfig(plugin, recipe, values, grid, experiment.trials, own_steps=experiment.steps == "own")


def _plugin_of(name: str, experiment: Experiment) -> Plugin:
    system = experiment.variants[name].get("system") if name in experiment.variants else name
    if not isinstance(system, str):
        raise InputError(f"variant '{name}' must name its system, as in system = \"roberta\"")
    return find_system(system)


def _shared_values(experiment: Experiment) -> dict[str, Any]:
    return replay_options(experiment) | experiment.set.get(EVERY_SYSTEM, {})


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
    if any(experiment.budgets) and experiment.steps == "equal":
        targets.append(STEP_REFERENCE)
    for target in experiment.set:
        if target != EVERY_SYSTEM and target.lower() not in map(str.lower, targets):
            raise InputError(f"--set names a system that is not in this run: {unknown('system', target, targets)}")
    options = sorted({name for config in configs for name in option_fields(config.plugin.system)})
    for name in [*experiment.tune, *_shared_values(experiment)]:
        left_out = (_plugin_of(system, experiment) for system in experiment._listed_in_file)
        if name not in options and not any(name in option_fields(plugin.system) for plugin in left_out):
            raise InputError(f"no system in this run has that option: {unknown('option', name, options)}")
