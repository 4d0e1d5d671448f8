"""The one training loop."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import islice
from statistics import fmean
from typing import Any, Protocol

import torch

from benchmark import Task
from systems.neural.batching import Batch
from systems.neural.checkpoints import Checkpoint, Checkpoints
from systems.neural.devices import autocast, without_cudnn_attention
from systems.neural.memory import fits_in_memory, must_fit
from systems.neural.optimizer import Optimizer
from systems.neural.options import NeuralOptions
from systems.neural.schedule import Schedule
from systems.neural.windows import Example, Window

log = logging.getLogger("nerbench")

_LOSS_RECORDS = 20


class Trainable(Protocol):
    """What the loop needs of a system."""

    model: Any
    device: str

    def passes(self, items: Sequence[Sized], training: bool) -> list[list[int]]: ...

    def halve_passes(self, items: Sequence[Sized], training: bool) -> None: ...

    def forward(self, windows: Sequence[Window]) -> Any: ...

    def loss(self, output: Any, examples: Sequence[Example]) -> torch.Tensor: ...


def train(
    system: Trainable,
    batches: Iterator[Batch],
    schedule: Schedule,
    options: NeuralOptions,
    task: Task,
    validate: Callable[[int], float | None],
) -> None:
    """Leaves `system.model` with its best weights, or its last if `validate` gives no score.

    It carries on from a checkpoint if there is one, so `batches` must be the same every time.
    """
    training = Training(system, options, task)
    state, monitor = training.state, task.monitor
    if state.finished:
        return
    for batch in islice(batches, state.step, schedule.steps):
        training.take_step(batch, options.lr * schedule.rate(state.step + 1))
        monitor.count("steps")
        monitor.progress(state.step, schedule.steps)
        validates = schedule.validates_at(state.step)
        if state.step == 1 or len(state.losses) * _LOSS_RECORDS >= schedule.steps or validates:
            monitor.record(state.step, loss=fmean(state.losses))
            state.losses.clear()
        if validates:
            training.keep_if_best(validate(state.step))
        if state.waited >= options.patience or state.step == schedule.steps:
            break
        if training.checkpoints.is_due():
            training.save()
    monitor.record(state.step, epoch_seconds=state.step_seconds / state.step * schedule.epoch_steps)
    training.finish()


@dataclass
class _State:
    step: int = 0
    step_seconds: float = 0.0
    losses: list[float] = field(default_factory=list)  # since the last that was recorded
    best_score: float = 0.0
    waited: int = 0  # validations since the best
    finished: bool = False


class Training:
    """Everything that changes from step to step, new or as the last checkpoint has it."""

    def __init__(self, system: Trainable, options: NeuralOptions, task: Task) -> None:
        self.system, self.monitor = system, task.monitor
        self.optimizer = Optimizer(system.model, options, task.device)
        self.checkpoints = Checkpoints(task, self.optimizer.precision)
        self.state = _State()
        self.best_weights: dict[str, torch.Tensor] = {}  # one copy, in main memory
        if saved := self.checkpoints.resume():
            self.state = _State(**saved.facts["state"])
            self.monitor.restore(saved.facts["monitor"])
            system.model.load_state_dict(saved.tensors["weights"])
            self.best_weights = dict(saved.tensors.get("best", {}))
            if not self.state.finished:
                self.optimizer.restore(saved.tensors["optimizer"])
            log.info(f"Carrying on from the checkpoint after step {self.state.step}.")

    def take_step(self, batch: Batch, lr: float) -> None:
        started = time.perf_counter()
        self.system.model.train()
        self.state.step += 1
        with without_cudnn_attention():
            while (loss := self._accumulate_gradients(batch)) is None:
                self.optimizer.forget_gradients()
        self.state.losses.append(loss)
        if not math.isfinite(loss):
            raise FloatingPointError(f"the loss is {loss} at step {self.state.step}; try a lower lr")
        must_fit(partial(self.optimizer.step, lr), "the optimizer", self.system.device)
        self.state.step_seconds += time.perf_counter() - started

    def keep_if_best(self, score: float | None) -> None:
        if score is not None and score > self.state.best_score:
            self.state.best_score, self.state.waited = score, 0
            self.best_weights.clear()
            self.best_weights = self._weights()
        elif self.best_weights:  # patience starts at the first score above zero
            self.state.waited += 1

    def finish(self) -> None:
        if self.best_weights:
            self.system.model.load_state_dict(self.best_weights)
        self.state.finished = True
        if self.checkpoints.is_worth_keeping():
            self.save()

    def save(self) -> None:
        tensors = {"weights": self._weights()}
        if not self.state.finished:
            tensors |= {"best": self.best_weights, "optimizer": self.optimizer.state()}
        facts = {"state": asdict(self.state), "monitor": self.monitor.snapshot()}
        self.checkpoints.write(self.state.step, Checkpoint(tensors, facts))

    def _weights(self) -> dict[str, torch.Tensor]:
        return {name: tensor.to("cpu", copy=True) for name, tensor in self.system.model.state_dict().items()}

    def _accumulate_gradients(self, batch: Batch) -> float | None:
        """However the batch is cut into passes, the gradient is that of the whole batch's mean loss.

        None if memory ran out. Part of a pass may then be in the gradients, so the batch has to start again.
        """
        system = self.system
        total = torch.zeros((), device=system.device)

        def add_pass(chosen: Sequence[Example], scale: float) -> None:
            with autocast(self.optimizer.precision, system.device):
                output = system.forward([example.window for example in chosen])
            loss = system.loss(output, chosen) * scale
            self.optimizer.backward(loss)
            total.add_(loss.detach())

        for examples, share in batch:
            scale = share / max(sum(example.weight for example in examples), 1)
            for indices in system.passes(examples, training=True):
                chosen = [examples[index] for index in indices]
                if not fits_in_memory(partial(add_pass, chosen, scale)):
                    system.halve_passes(chosen, training=True)
                    return None
        return total.item()
