"""The base of the neural systems: a subclass says what to read, what to learn and how to decode it."""

from __future__ import annotations

import math
import random
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence, Sized
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar

from benchmark import Document, EntityType, InputError, Span, Task, Workload
from systems.neural.batching import Batch, endless_batches, forward_passes
from systems.neural.model_system import ModelSystem
from systems.neural.options import NEURAL_SPACE, TAGGING_FLOOR, NeuralOptions
from systems.neural.schedule import Schedule
from systems.neural.windows import Example, Window, pad_windows, word_chunks

if TYPE_CHECKING:
    import torch


class NeuralSystem(ModelSystem):
    """Brings tokenizing, windows, batching, the training loop and batched prediction."""

    Options: ClassVar[type[Any]] = NeuralOptions
    gradient_trained = True
    length_options = ("epochs", "min_steps", "patience", "floor", "floor_epochs")
    search_space: ClassVar[Mapping[str, Any]] = NEURAL_SPACE
    _smaller_batch: int | None = None
    _int8_model: Any = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if not issubclass(cls.Options, NeuralOptions) and "search_space" not in vars(cls):
            cls.search_space = {}

    # What a subclass defines, beside `build_model`.

    def windows(self, document: Document) -> list[Window]:
        """What the model reads of a document. By default contiguous chunks of whole words."""
        return word_chunks(self.tokenizer.pieces(document), self.tokenizer.frame(), self.window_size)

    @abstractmethod
    def examples(self, document: Document) -> list[Example]:
        """A training document's windows with their targets."""

    @abstractmethod
    def loss(self, output: Any, examples: Sequence[Example]) -> torch.Tensor:
        """The loss of the model's output, summed and not averaged."""

    @abstractmethod
    def decode(self, output: Any, windows: Sequence[Window]) -> Sequence[Any]:
        """One result for each window of a forward pass."""

    @abstractmethod
    def spans(self, windows: Sequence[Window], decoded: Sequence[Any]) -> list[Span]:
        """A document's spans, from its windows (at least one) and their results."""

    def inputs(self, windows: Sequence[Window]) -> dict[str, Any]:
        """The model's keyword arguments, as NumPy arrays."""
        arrays = pad_windows(windows, self.tokenizer.pad_id)
        if getattr(self.config, "type_vocab_size", 0) < 2:
            del arrays["token_type_ids"]
        return arrays

    # The contract.

    @classmethod
    def defaults(cls, recipe: str, budget: int | None) -> dict[str, Any]:
        floor = TAGGING_FLOOR if issubclass(cls.Options, NeuralOptions) else {}
        return floor | super().defaults(recipe, budget)

    def check(self, types: Sequence[EntityType]) -> None:
        if self.options.int8 and self.options.compile:
            raise InputError("choose int8, for a CPU, or compile, for a GPU")
        self.types = types
        self.windows(Document("", "text"))
        self.build_model()

    def workload(self, task: Task, test: Sequence[Document]) -> Workload:
        self.types = task.types
        epoch = self.epoch_examples(self.training_examples(task), random.Random(0))
        schedule = Schedule.of(len(epoch), self.options, task.step_limit)
        validations = 0 if task.step_limit else math.ceil(schedule.steps / schedule.validation_interval)
        return Workload(
            steps=schedule.steps,
            tokens_trained=round(schedule.steps / schedule.epoch_steps * sum(map(len, epoch))),
            tokens_predicted=validations * self.count_tokens(task.validation) + self.count_tokens(test),
            parameters=self.parameters,
        )

    def fit(self, task: Task) -> None:
        from systems.neural.training import train

        self.set_up(task)
        examples = self.training_examples(task)
        schedule = Schedule.of(len(self.epoch_examples(examples, random.Random(0))), self.options, task.step_limit)
        self._smaller_batch = schedule.batch_size
        if schedule.steps:
            task.monitor.begin(self)
            batches = self.training_batches(examples, task.seed)
            train(self, batches, schedule, self.options, task, lambda step: task.monitor.evaluate(self, step))
            self._int8_model = None  # the copy made for validation has older weights

    def predict(self, documents: Sequence[Document]) -> list[list[Span]]:
        per_document = [self.windows(document) for document in documents]
        return [
            self.spans(windows, decoded) if windows else []
            for windows, decoded in zip(per_document, self.read_windows(per_document), strict=True)
        ]

    # Shared with the training loop.

    def passes(self, items: Sequence[Sized], training: bool) -> list[list[int]]:
        on_cpu = self.device == "cpu"
        most_tokens = self.options.pass_tokens or (2048 if on_cpu else 8192)
        # What one more pass costs, in tokens: it reads every weight again, and in training writes its gradient.
        pass_cost = (192 if training else 24) if on_cpu else 2048
        return forward_passes(items, most_tokens, pass_cost)

    def forward(self, windows: Sequence[Window]) -> Any:
        import torch

        from systems.neural.int8 import int8_copy

        computed = len(windows) * max(map(len, windows))
        self.monitor.count("tokens", computed)
        self.monitor.count("padding", computed - sum(map(len, windows)))
        inputs = {name: torch.as_tensor(array, device=self.device) for name, array in self.inputs(windows).items()}
        if self.model.training or not self.options.int8:
            self._int8_model = None
            return self.model(**inputs)
        self._int8_model = self._int8_model or int8_copy(self.model)
        return self._int8_model(**inputs)

    def place_model(self) -> None:
        if self.options.int8 and self.device != "cpu":
            raise InputError(f"int8 is for a CPU, not {self.device}")
        super().place_model()
        self._int8_model = None
        if self.options.compile:
            self.model.compile(dynamic=True)

    # What a subclass may change about training.

    def training_examples(self, task: Task) -> list[Example]:
        return [example for document in task.train for example in self.examples(document)]

    def epoch_examples(self, examples: Sequence[Example], shuffler: random.Random) -> Sequence[Example]:
        """The examples of one epoch. The schedule takes every epoch to be as long as the first."""
        return examples

    def training_batches(self, examples: Sequence[Example], seed: int) -> Iterator[Batch]:
        """Without end, and the same for one seed, so that a resumed training can skip those it has had."""
        batches = endless_batches(partial(self.epoch_examples, examples), self.batch_size, seed)
        return ([(batch, 1.0)] for batch in batches)

    # What a subclass may call.

    @property
    def batch_size(self) -> int:
        """Of the training under way. On little data it may be smaller than the option."""
        return self._smaller_batch or self.options.batch_size

    def read_windows(self, groups: Sequence[Sequence[Window]]) -> list[list[Any]]:
        """Decodes every window, batched by length across the groups."""
        import torch

        from systems.neural.devices import autocast, choose_precision

        windows = [window for group in groups for window in group]
        decoded: list[Any] = [None] * len(windows)
        precision = choose_precision(self.options.precision, self.device, training=False)
        passes = self.passes(windows, training=False)
        self.model.eval()
        with torch.no_grad():
            for done, indices in enumerate(passes, 1):
                chosen = [windows[index] for index in indices]
                with autocast(precision, self.device):
                    output = self.forward(chosen)
                for index, result in zip(indices, self.decode(output, chosen), strict=True):
                    decoded[index] = result
                self.monitor.progress(done, len(passes))
        results = iter(decoded)
        return [list(islice(results, len(group))) for group in groups]

    def count_tokens(self, documents: Sequence[Document]) -> int:
        return sum(len(window) for document in documents for window in self.windows(document))
