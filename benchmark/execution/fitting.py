"""One run from start to end: fit or tune, predict, store."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from benchmark.documents import Span
from benchmark.errors import first_line
from benchmark.execution import machine
from benchmark.execution.monitor import RunMonitor, predict_checked, type_gold_spans
from benchmark.metrics.reach import count_out_of_reach
from benchmark.options import options_as_json
from benchmark.planning.plan import Run
from benchmark.store.folder import Store
from benchmark.store.models import save_model
from benchmark.store.predictions import NewResult
from benchmark.store.record import Record, Trial
from benchmark.system import Saves, System, TypesSpans

Show = Callable[[str, int, int], None]  # phase, done, total


@dataclass(frozen=True)
class _Fitted:
    system: System
    monitor: RunMonitor
    values: dict[str, Any]


def carry_out(run: Run, device: str, store: Store, show: Show, keep_model: bool, checkpoint_seconds: float) -> Path:
    fitter = _Fitter(run, device, show, checkpoint_seconds)
    checkpoints, test = store.checkpoint_folder(run.setup), run.split.test
    predicted: list[list[Span]] = [[] for _ in test]
    typed_gold = None
    with machine.watching_memory(device) as peak_memory:
        fitted, trials = fitter.tune(checkpoints) if run.setup.identity.grid else (fitter.fit({}, checkpoints), [])
        system, monitor = fitted.system, fitted.monitor
        if run.can_work:
            blind = [document.without_spans() for document in test]
            with monitor.phase("predict"):
                predicted = predict_checked(system, blind, run.setup.identity.types)
            if isinstance(system, TypesSpans):
                with monitor.phase("typing"):
                    typed_gold = type_gold_spans(system, test, run.setup.identity.types)
        else:
            monitor.note("cannot work without training, so it scores 0")
    record = Record(
        **dict(run.setup),
        options=options_as_json(system.options),
        resources=system.resources(),
        trials=trials,
        chosen=fitted.values,
        history=monitor.history,
        counters={phase: dict(counts) for phase, counts in monitor.counters.items()},
        notes=monitor.notes,
        out_of_reach=count_out_of_reach(system, test) if run.can_work else {},
        train_seconds=monitor.seconds["train"],
        validation_seconds=monitor.seconds["validation"],
        predict_seconds=monitor.seconds["predict"],
        peak_memory=peak_memory,
        environment=machine.describe_environment(device),
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
    )
    # A run that is redone keeps a model if the one that it replaces did.
    keeps = (keep_model or store.has_model(run.setup)) and run.can_work and isinstance(system, Saves)
    saver = partial(save_model, system, run.config.plugin, run.setup.corpus.types) if keeps else None
    return store.save(NewResult(record, test, predicted, run.split.train, typed_gold), saver)


@dataclass(frozen=True)
class _Fitter:
    run: Run
    device: str
    show: Show
    checkpoint_seconds: float

    def fit(self, values: dict[str, Any], checkpoints: Path) -> _Fitted:
        run = self.run
        machine.seed_everything(run.setup.identity.seed)
        system = run.config.create(run.setup.identity.budget, values)
        monitor = RunMonitor(run.task, run.probe, self.show)
        task = replace(
            run.task,
            device=self.device,
            checkpoint_folder=checkpoints,
            checkpoint_seconds=self.checkpoint_seconds,
            monitor=monitor,
        )
        if run.can_work:
            with monitor.phase("train"):
                system.fit(task)
        options = options_as_json(system.options)
        return _Fitted(system, monitor, {name: options[name] for name in values})

    def tune(self, checkpoints: Path) -> tuple[_Fitted, list[Trial]]:
        """Fits every point of the grid and keeps the first with the best macro-F1 on validation."""
        best: tuple[float, _Fitted] | None = None
        trials = []
        for number, values in enumerate(self.run.config.trials(self.run.setup.identity.budget)):
            started = time.perf_counter()
            try:
                fitted = self.fit(values, checkpoints / str(number))
            except FloatingPointError as error:  # too high a learning rate is a finding, not a fault
                trials.append(Trial(values=values, error=first_line(error), seconds=time.perf_counter() - started))
                continue
            # By the monitor's clock, which goes on from a checkpoint.
            trained, started = fitted.monitor.seconds["train"], time.perf_counter()
            f1 = fitted.monitor.score_validation(fitted.system).macro.f1
            trials.append(
                Trial(values=fitted.values, validation_f1=f1, seconds=trained + time.perf_counter() - started)
            )
            if best is None or f1 > best[0]:
                best = f1, fitted
            del fitted
            machine.release_memory()
        if best is None:
            raise FloatingPointError("training diverged at every point of the grid")
        return best[1], trials
