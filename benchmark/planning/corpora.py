"""An experiment over several corpora, as one for each."""

from benchmark.corpora.suites import without_suites
from benchmark.errors import InputError
from benchmark.experiment import Experiment


def for_each_corpus(experiment: Experiment) -> list[Experiment]:
    given = experiment.dataset
    names = without_suites([given] if isinstance(given, str) else given or ())
    if len(names) < 2:
        return [experiment.model_copy(update={"dataset": next(iter(names), None)})]
    for role in ("train", "validation", "test"):
        if getattr(experiment, role):
            raise InputError(f"--{role} replaces a split of one corpus, but --dataset names {len(names)}")
    recipe = experiment.recipe or "paper"  # the same for all, even if the sample is among them
    return [experiment.model_copy(update={"dataset": name, "recipe": recipe}) for name in names]


def on_one_corpus(experiment: Experiment, command: str) -> Experiment:
    first, *others = for_each_corpus(experiment)
    if others:
        raise InputError(f"{command} takes one corpus, such as {first.dataset}")
    return first
