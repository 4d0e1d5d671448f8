"""A Hugging Face model, from the Hub or a folder, and the base of every system that runs one."""

from __future__ import annotations

import json
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from benchmark import EntityType, InputError, Monitor, System, Task, first_line, hash_file, hash_value
from systems.neural.backend import TRANSFORMERS
from systems.neural.windows import Tokenizer

if TYPE_CHECKING:
    import torch

# These number positions from the padding id onwards, which costs them two.
_OFFSET_POSITIONS = {"roberta", "xlm-roberta", "xlm-roberta-xl", "camembert", "longformer", "mpnet", "luke"}

_TYPES_FILE = "types.json"
_PIECES_FILE = "pieces.json"

_commits: dict[str, str] = {}  # by Hub name, as the user gave it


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
    def _parameters(self) -> int:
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
        (folder / _TYPES_FILE).write_text(json.dumps([asdict(kind) for kind in self.types]))
        (folder / _PIECES_FILE).write_text(json.dumps({"cuts_numbers": self.tokenizer.cuts_numbers}))

    def load(self, folder: Path) -> None:
        import safetensors.torch
        from transformers import PreTrainedModel

        self._saved_in = folder
        self.types = [EntityType(**kind) for kind in json.loads((folder / _TYPES_FILE).read_text())]
        pieces = folder / _PIECES_FILE  # the models of release 0.2 have none, and learnt from uncut numbers
        self.tokenizer.cuts_numbers = pieces.is_file() and json.loads(pieces.read_text())["cuts_numbers"]
        self._place_model()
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
        self._place_model()

    def _place_model(self) -> None:
        """Builds the model on `self.device`."""
        from systems.neural.devices import must_fit

        self.model = self.build_model()
        must_fit(partial(self.model.to, self.device), "the model", self.device)


def is_kept(model: str) -> bool:
    """Whether it is a folder that `ModelSystem.save` wrote."""
    return (Path(model).expanduser() / _TYPES_FILE).is_file()


def model_revision(model: str, config: str = "config.json") -> str:
    """A folder's content hash, or the Hub name with its commit."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        return f"{model.partition('@')[0]}@{_hub_commit(model, config)}"
    if not (folder / config).is_file():
        raise InputError(f"{folder}: not a model folder, as it has no {config}")
    files = {file.name: hash_file(file) for file in folder.iterdir() if file.is_file() and file.name[0] != "."}
    return f"sha256:{hash_value(files)}"


def pin_revision(model: str, revision: str) -> None:
    """From now on this name means what `model_revision` once gave for it, wherever its branch has moved."""
    name, _, commit = revision.partition("@")
    if commit and name == model.partition("@")[0]:
        _commits[model] = commit


def _hub_commit(model: str, config: str) -> str:
    """Asked once, so that a run's key and its weights cannot come from different commits."""
    from huggingface_hub import hf_hub_download

    name, _, revision = model.partition("@")
    try:
        if model not in _commits:
            _commits[model] = Path(hf_hub_download(name, config, revision=revision or None)).parent.name
        return _commits[model]
    except Exception as error:  # the library raises many unrelated classes for one cause
        raise InputError(
            f"cannot fetch the model '{model}': it is no folder, and the Hugging Face Hub does not have it "
            f"or cannot be reached ({type(error).__name__})"
        ) from error


def load_pretrained(auto_class: str, model: str, **settings: Any) -> Any:
    """Calls `from_pretrained` on the `transformers` class of that name."""
    import transformers

    name, revision = source_of(model)
    if auto_class.startswith("AutoModel"):
        settings = {"dtype": "float32", **settings}  # half-precision weights cannot be trained as they are
    try:
        loader = getattr(transformers, auto_class)
        if auto_class.startswith("AutoModel") or hasattr(loader, "set_use_kernels"):
            # On a GPU it would fetch code from the Hub, which fails offline and which no run records.
            settings = {"use_kernels": False, **settings}
        with quiet_transformers():
            return loader.from_pretrained(name, revision=revision, **{"trust_remote_code": False, **settings})
    except Exception as error:
        raise InputError(f"cannot load the model '{model}' with {auto_class}: {first_line(error)}") from error


def fetch_weights(model: str) -> None:
    """Fills the cache for nodes that have no network, without loading a model that may not fit here."""
    from transformers.utils.hub import cached_file, get_checkpoint_shard_files

    name, revision = source_of(model)
    fetch = partial(cached_file, name, revision=revision, _raise_exceptions_for_missing_entries=False)
    try:
        with quiet_transformers():
            fetch("generation_config.json")
            for weights in ("model.safetensors", "pytorch_model.bin"):
                if fetch(weights):
                    return
                index = fetch(f"{weights}.index.json")
                shards = get_checkpoint_shard_files(name, index, revision=revision)[0] if index else []
                if shards and all(Path(shard).is_file() for shard in shards):
                    return
    except Exception as error:
        raise InputError(f"cannot fetch the weights of '{model}': {first_line(error)}") from error
    raise InputError(f"the weights of '{model}' are missing")


def source_of(model: str, config: str = "config.json") -> tuple[str, str]:
    """The name and revision to give `from_pretrained`."""
    folder = Path(model).expanduser()
    return (str(folder), "main") if folder.is_dir() else (model.partition("@")[0], _hub_commit(model, config))


def row_multiple(config: Any) -> int:
    """Longformer pads every row to a multiple of its attention window, and computes the padding too."""
    if config.model_type != "longformer":
        return 1
    return config.attention_window if isinstance(config.attention_window, int) else max(config.attention_window)


def longest_input(config: Any, tokenizer: Any) -> int:
    positions = getattr(config, "max_position_embeddings", None) or tokenizer.model_max_length
    if config.model_type in _OFFSET_POSITIONS:
        positions -= config.pad_token_id + 1
    return min(positions, tokenizer.model_max_length)


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hides the progress bars, and the notice that a new head is untrained."""
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
