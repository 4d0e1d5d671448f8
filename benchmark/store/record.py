"""The content of a stored `run.json`."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from benchmark.documents import EntityType, Size
from benchmark.hashing import hash_value
from benchmark.protocols.folds import Permutation

FORMAT_VERSION = 1
OUTSIDE = "outside"  # the recipe of predictions that another tool made


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Identity(_Frozen):
    """Everything that decides a run's result. Paths and the device stay out."""

    system: str
    version: int
    plugin_hash: str = ""
    options: dict[str, Any]  # models and files by revision or content; without the tuned ones
    grid: dict[str, list[Any]] = {}
    types: list[str]
    questions: dict[str, str] = {}
    test_set: str  # the test documents of all permutations: runs that share it share a table
    training_set: str  # likewise for training and validation, before any budget
    data: str = ""  # the documents that a budget chose
    fold: int
    budget: int | None = None
    seed: int
    step_limit: int | None = None
    step_rule: str = ""
    squad_probe: str = ""
    unlabelled: str = ""  # the text of --unlabelled, for a system that reads it

    @property
    def key(self) -> str:
        # Without defaults, so that a field added in a later release leaves existing keys as they are.
        return hash_value(self.model_dump(exclude_defaults=True))[:16]


class CorpusRecord(_Frozen):
    name: str
    note: str
    types: list[EntityType]
    splits: dict[str, Size]  # before any sampling
    permutations: list[Permutation]
    limits: dict[str, int]  # --max-train and the like


class SubsetRecord(_Frozen):
    ids: list[str]
    exact: bool
    proven_smallest: bool


class Setup(_Frozen):
    """What is known of a run before it starts."""

    format: int = FORMAT_VERSION
    identity: Identity
    name: str  # as typed
    recipe: str
    changed: list[str] = []  # the options set away from the recipe
    corpus: CorpusRecord
    sizes: dict[str, Size]  # train, validation, test and, if it reads any, unlabelled, as the run got them
    subsets: dict[str, SubsetRecord] = {}  # train and validation, under a budget
    duplicates: int = 0  # test texts that also stand in its training or validation documents


class Trial(_Frozen):
    values: dict[str, Any]
    validation_f1: float | None = None  # macro; None if it failed
    error: str = ""
    seconds: float


class Record(Setup):
    options: dict[str, Any] = {}  # as used, with the tuned values that won
    resources: dict[str, str] = {}
    trials: list[Trial] = []
    chosen: dict[str, Any] = {}
    history: list[dict[str, float]] = []
    counters: dict[str, dict[str, int]] = {}  # by phase: train, validation, predict
    notes: list[str] = []
    out_of_reach: dict[str, int] = {}
    train_seconds: float = 0  # validation included; of the winning trial alone
    validation_seconds: float = 0
    predict_seconds: float = 0
    peak_memory: dict[str, int] = {}  # bytes: main, and gpu on CUDA
    environment: dict[str, str] = {}
    finished: str

    @property
    def is_outside(self) -> bool:
        return self.recipe == OUTSIDE

    @property
    def hardware(self) -> str:
        return self.environment.get("hardware", "")
