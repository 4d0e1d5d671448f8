"""Predicting every labelled document with models that were trained on the others."""

from benchmark.documents import Document, Span
from benchmark.errors import ContractError
from benchmark.execution.queue import Progress
from benchmark.execution.run import carry_out
from benchmark.experiment import Experiment
from benchmark.lists import grouped
from benchmark.planning.corpora import on_one_corpus
from benchmark.planning.plan import plan_runs
from benchmark.planning.run import Run
from benchmark.store.contents import Contents
from benchmark.store.stored import load_run

AUDIT_FOLDER = "audit"  # a results folder of its own, inside the experiment's


def predict_out_of_fold(
    experiment: Experiment, progress: Progress
) -> tuple[list[Document], dict[str, list[list[Span]]]]:
    """The documents, and each system's spans for each of them."""
    experiment = on_one_corpus(experiment, "audit")
    folded = experiment.model_copy(update={"out_of_fold": True, "folds": None, "out": experiment.out / AUDIT_FOLDER})
    runs: list[Run] = []

    def plan(contents: Contents) -> list[Run]:
        runs.extend(plan_runs(folded, contents))
        return runs

    outcome = carry_out(folded, plan, progress)
    if outcome.failed:
        raise ContractError(f"no audit was made; the same command tries again. {outcome.failed[0]}")
    stored = {key: run for run in map(load_run, outcome.finished + outcome.skipped) for key in run.keys}
    by_system = grouped(runs, lambda run: run.config.plugin.label)
    documents = [document for run in next(iter(by_system.values())) for document in run.split.test]
    return documents, {
        system: [list(tested.predicted) for run in folds for tested in stored[run.record.identity.key].tested()]
        for system, folds in by_system.items()
    }
