"""The base of every system that runs a Hugging Face model, whether or not it trains it."""

from __future__ import annotations

import json
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from benchmark import EntityType, InputError, Monitor, System, Task
from systems.neural.backend import TRANSFORMERS
from systems.neural.memory import must_fit
from systems.neural.pieces import Tokenizer
from systems.neural.pretrained import load_pretrained, longest_input, model_revision, pin_revision, quiet_transformers

if TYPE_CHECKING:
    import torch


class ModelSystem(System):
    """Loads `options.model` and its tokenizer when they are first needed."""

    backend = TRANSFORMERS
    default_window: ClassVar[int] = 512

    model: Any
    types: Sequence[EntityType] = ()
    _saved_in: Path | None = None
    monitor = Monitor()

    @abstractmethod
    def build_model(self) -> torch.nn.Module:
        """The untrained model for `self.types`. Torch has been seeded."""

    @property
    def parameters(self) -> int:
        """About how many weights each token passes through."""
        return 12 * self.config.num_hidden_layers * self.config.hidden_size**2

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(load_pretrained("AutoTokenizer", self._checkpoint))

    @cached_property
    def config(self) -> Any:
        return load_pretrained("AutoConfig", self._checkpoint)

    @cached_property
    def window_size(self) -> int:
        limit = longest_input(self.config, self.tokenizer.pretrained)
        if (self.options.window or 0) > limit:
            raise InputError(f"window={self.options.window}, but '{self.options.model}' reads at most {limit} tokens")
        return self.options.window or min(self.default_window, limit)

    def pretrained(self, auto_class: str, **settings: Any) -> Any:
        """Loads `options.model` through a `transformers` class such as "AutoModel"."""
        return load_pretrained(auto_class, self._checkpoint, **settings)

    def resources(self) -> dict[str, str]:
        return {"model": model_revision(self.options.model)}

    def pin_resources(self, resources: Mapping[str, str]) -> None:
        if "model" in resources:
            pin_revision(self.options.model, resources["model"])

    def model_bytes(self) -> int:
        return sum(weights.nbytes for weights in self.model.parameters())

    def save(self, folder: Path) -> None:
        """The Hugging Face model in its own layout, and the layers around it in `head.safetensors`."""
        import safetensors.torch
        from transformers import PreTrainedModel

        prefix, inner = next(pair for pair in self.model.named_modules() if isinstance(pair[1], PreTrainedModel))
        with quiet_transformers():
            inner.save_pretrained(folder)
        self.tokenizer.pretrained.save_pretrained(folder)
        if prefix:
            around = {k: v.cpu().clone() for k, v in self.model.state_dict().items() if not k.startswith(f"{prefix}.")}
            safetensors.torch.save_file(around, folder / "head.safetensors")
        (folder / "types.json").write_text(json.dumps([asdict(kind) for kind in self.types]))

    def load(self, folder: Path) -> None:
        import safetensors.torch
        from transformers import PreTrainedModel

        self._saved_in = folder
        self.types = [EntityType(**kind) for kind in json.loads((folder / "types.json").read_text())]
        self.place_model()
        if not isinstance(self.model, PreTrainedModel):
            self.model.load_state_dict(safetensors.torch.load_file(folder / "head.safetensors"), strict=False)

    @property
    def _checkpoint(self) -> str:
        return str(self._saved_in or self.options.model)

    def set_up(self, task: Task) -> None:
        """Takes the task's types, device and seed, and builds the model."""
        from systems.neural.devices import claim_device

        self.types, self.device, self.monitor = task.types, task.device, task.monitor
        claim_device(task.device)
        TRANSFORMERS.seed(task.seed)
        self.place_model()

    def place_model(self) -> None:
        """Builds the model on `self.device`."""
        self.model = self.build_model()
        must_fit(partial(self.model.to, self.device), "the model", self.device)
