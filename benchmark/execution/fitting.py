"""Fitting or tuning a run's system, and predicting its test documents."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchmark.contract import predict_checked, type_gold_spans
from benchmark.documents import Span
from benchmark.errors import InputError
from benchmark.execution.environment import Environment, seed_everything
from benchmark.execution.monitor import RunMonitor, Show
from benchmark.files import write_whole
from benchmark.metrics.reach import count_out_of_reach
from benchmark.options import options_as_json
from benchmark.planning.run import Run
from benchmark.protocols.tuning import Trial, served, tune
from benchmark.store.predictions import UnsavedRun
from benchmark.store.record import Record, now
from benchmark.system import PinsResources, System, TypesSpans

log = logging.getLogger("nerbench")


@dataclass(frozen=True)
class _Fitted:
    system: System
    monitor: RunMonitor
    values: dict[str, Any]  # of the tuned options
    resources: dict[str, str]

    def as_trial(self) -> Trial:
        # The monitor's clock includes the time before a checkpoint.
        monitor = self.monitor
        before = monitor.seconds["train"] - monitor.seconds["validation"]
        f1 = monitor.score_validation(self.system).macro.f1
        steps, tokens = (int(monitor.counters.get("train", {}).get(name, 0)) for name in ("steps", "tokens"))
        return Trial(
            values=self.values,
            validation_f1=f1,
            seconds=before + monitor.seconds["validation"],
            steps=steps,
            tokens=tokens,
            served=served(monitor.counters),
        )


@dataclass(frozen=True)
class Fitter:
    run: Run
    environment: Environment
    show: Show
    checkpoints: Path
    checkpoint_seconds: float

    def fit_and_predict(self) -> tuple[UnsavedRun, System]:
        run, identity = self.run, self.run.record.identity
        fitted, trials = self._tune() if identity.grid else (self._fit(0), [])
        system, monitor, test = fitted.system, fitted.monitor, run.split.test
        predicted: list[list[Span]] = [[] for _ in test]
        typed_gold = None
        if run.can_work:
            blind = [document.without_spans() for document in test]
            with monitor.phase("predict"):
                predicted = predict_checked(system, blind, identity.types)
            if isinstance(system, TypesSpans):
                with monitor.phase("typing"):
                    typed_gold = type_gold_spans(system, test, identity.types)
        else:
            monitor.note("cannot work without training, so it scores 0")
        results = {
            "peak_memory": self.environment.peak_memory(),
            "options": options_as_json(system.options),
            "resources": fitted.resources,
            "trials": trials,
            "chosen": fitted.values,
            "history": monitor.history,
            "counters": monitor.counters,
            "notes": monitor.notes,
            "out_of_reach": count_out_of_reach(system, test) if run.can_work else {},
            "train_seconds": monitor.seconds["train"],
            "validation_seconds": monitor.seconds["validation"],
            "predict_seconds": monitor.seconds["predict"],
            "environment": self.environment.describe(system.options),
            "finished": now(),
        }
        record = Record.model_validate(dict(run.record) | results)
        return UnsavedRun(record, test, predicted, run.split.train, typed_gold), system

    def _tune(self) -> tuple[_Fitted, list[Trial]]:
        points = self.run.config.trials(self.run.record.identity.budget)
        done = dict(self.run.earlier_trials)

        def path(number: int) -> Path:
            return self.checkpoints / f"trial-{number}.json"

        def keep(number: int, trial: Trial) -> None:
            with suppress(OSError):  # as with checkpoints, a full disk is no reason to stop training
                write_whole(path(number), trial.model_dump_json())

        for number in range(len(points)):
            with suppress(OSError, ValueError):
                done[number] = Trial.model_validate_json(path(number).read_bytes())
        if done:
            log.info(f"{self.run.title}: {len(done)} of its {len(points)} trials are done already.")
        return tune(points, self._fit, done, keep)

    def _fit(self, trial: int) -> _Fitted:
        run, identity = self.run, self.run.record.identity
        values, resources = run.config.trials(identity.budget)[trial], run.resources[trial]
        if trial:
            self.environment.release_memory()
        seed_everything(run.config.plugin.system.backend, identity.seed)
        system = run.config.create(identity.budget, values)
        _require_planned_resources(system, resources)
        monitor = RunMonitor(run.task, run.probe, self.show)
        folder = self.checkpoints / str(trial) if identity.grid else self.checkpoints
        task = replace(run.task, checkpoint_folder=folder, checkpoint_seconds=self.checkpoint_seconds, monitor=monitor)
        if run.can_work:
            task = self.environment.on_device(task)
            with monitor.phase("train"):
                system.fit(task)
        options = options_as_json(system.options)
        return _Fitted(system, monitor, {name: options[name] for name in values}, resources)


def _require_planned_resources(system: System, planned: dict[str, str]) -> None:
    """Hours may lie between a plan and its run, and the run's key names the models and files as they were then."""
    if isinstance(system, PinsResources):
        system.pin_resources(planned)
    for name, revision in system.resources().items():
        if planned.get(name) != revision:
            raise InputError(f"its {name} has changed since the runs were planned")
