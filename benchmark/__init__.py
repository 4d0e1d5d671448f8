"""The harness. What this module exports is its public interface; its submodules are not."""

from benchmark.conformance import Finding, check_system
from benchmark.corpora.convert import convert_corpus
from benchmark.corpora.loading import load_corpus
from benchmark.corpora.settings import Reading
from benchmark.corpora.statistics import describe_corpus
from benchmark.documents import Corpus, Document, EntityType, Span
from benchmark.errors import ContractError, InputError
from benchmark.metrics.spans import Score, Scores, score_spans
from benchmark.metrics.squad import score_squad
from benchmark.models import Mention, Model, load_model
from benchmark.registry import describe_systems
from benchmark.runs.agenda import Outcome, Progress
from benchmark.runs.estimate import DryRun, Forecast, dry_run
from benchmark.runs.execute import run
from benchmark.runs.experiment import Experiment
from benchmark.runs.outside import score_files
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
