"""How many steps to take, at what learning rate, and when to validate."""

import math
from dataclasses import dataclass

from systems.neural.options import NeuralOptions

_SMALLEST_BATCH = 4
_FEWEST_VALIDATIONS = 4


@dataclass(frozen=True)
class Schedule:
    steps: int
    warmup_steps: int
    validation_interval: int
    epoch_steps: int
    batch_size: int | None = None  # if the floor has made it smaller than the option

    @classmethod
    def of(cls, examples: int, options: NeuralOptions, step_limit: int | None) -> "Schedule":
        if not examples:
            return cls(0, 0, 1, 1)
        epoch = math.ceil(examples / options.batch_size)
        epochs = max(options.epochs, math.ceil(options.min_steps / epoch))
        if step_limit is None and epochs * epoch < options.floor:
            return cls._at_floor(examples, options)
        steps = epochs * epoch if step_limit is None else step_limit
        return cls(steps, math.ceil(options.warmup * steps), min(options.validate_every, epoch), epoch)

    @classmethod
    def _at_floor(cls, examples: int, options: NeuralOptions) -> "Schedule":
        steps, batch_size = options.floor, options.batch_size
        if options.floor_epochs:  # smaller batches give more steps for the same compute
            fitting = examples * max(options.floor_epochs, options.epochs) // steps
            batch_size = min(batch_size, max(fitting, _SMALLEST_BATCH))
        # Validating after each of so many short epochs would cost more than training, and use up the patience.
        interval = min(options.validate_every, math.ceil(steps / max(options.epochs, _FEWEST_VALIDATIONS)))
        return cls(steps, math.ceil(options.warmup * steps), interval, math.ceil(examples / batch_size), batch_size)

    def rate(self, step: int) -> float:
        """The share of the peak learning rate at a step, counted from 1."""
        if step <= self.warmup_steps:
            return step / self.warmup_steps
        return (self.steps - step + 1) / (self.steps - self.warmup_steps)

    def validates_at(self, step: int) -> bool:
        return step % self.validation_interval == 0 or step == self.steps
