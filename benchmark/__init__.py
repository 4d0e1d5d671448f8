"""The harness. What this module exports is its public interface; its submodules are not."""

from benchmark.conformance import Finding, check_system
from benchmark.corpora.convert import convert_corpus
from benchmark.corpora.loading import load_corpus
from benchmark.corpora.settings import Reading
from benchmark.corpora.statistics import describe_corpus
from benchmark.documents import Corpus, Document, EntityType, Span
from benchmark.errors import ContractError, InputError
from benchmark.execution.experiment import run
from benchmark.execution.queue import Outcome, Progress
from benchmark.experiment import Experiment
from benchmark.metrics.spans import Score, Scores, score_spans
from benchmark.metrics.squad import score_squad
from benchmark.moved import keep_importable
from benchmark.planning.estimate import DryRun, Forecast, dry_run
from benchmark.registry import describe_systems
from benchmark.store.imported import score_files
from benchmark.store.models import Mention, Model, load_model
from benchmark.system import Monitor, System, Task, Workload, option

__all__ = [
    "ContractError",
    "Corpus",
    "Document",
    "DryRun",
    "EntityType",
    "Experiment",
    "Finding",
    "Forecast",
    "InputError",
    "Mention",
    "Model",
    "Monitor",
    "Outcome",
    "Progress",
    "Reading",
    "Score",
    "Scores",
    "Span",
    "System",
    "Task",
    "Workload",
    "check_system",
    "convert_corpus",
    "describe_corpus",
    "describe_systems",
    "dry_run",
    "load_corpus",
    "load_model",
    "option",
    "run",
    "score_files",
    "score_spans",
    "score_squad",
]

keep_importable(
    {
        "benchmark.models": "benchmark.store.models",
        "benchmark.runs": "",
        "benchmark.runs.agenda": "benchmark.execution.queue",
        "benchmark.runs.contenders": "benchmark.planning.configs",
        "benchmark.runs.estimate": "benchmark.planning.estimate",
        "benchmark.runs.execute": "benchmark.execution.experiment",
        "benchmark.runs.experiment": "benchmark.experiment",
        "benchmark.runs.fitting": "benchmark.execution.fitting",
        "benchmark.runs.job": "benchmark.execution.attempt",
        "benchmark.runs.machine": "benchmark.execution.machine",
        "benchmark.runs.material": "benchmark.protocols.splits",
        "benchmark.runs.monitor": "benchmark.execution.monitor",
        "benchmark.runs.outside": "benchmark.store.imported",
        "benchmark.runs.plan": "benchmark.planning.plan",
        "benchmark.runs.preflight": "benchmark.planning.checks",
        "benchmark.runs.record": "benchmark.store.record",
        "benchmark.runs.result": "benchmark.store.predictions",
        "benchmark.runs.slurm": "benchmark.execution.slurm",
        "benchmark.runs.store": "benchmark.store.folder",
        "benchmark.runs.workers": "benchmark.execution.workers",
    }
)
