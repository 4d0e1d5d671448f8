"""From an experiment to its list of runs, each named by what decides its result."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from benchmark.corpora.loading import load_corpus
from benchmark.corpora.settings import Reading
from benchmark.corpora.squad import SquadQuestion, hash_squad, load_squad, sample_squad
from benchmark.corpora.statistics import count_shared_texts, doubts_about
from benchmark.documents import Document, Size
from benchmark.errors import InputError
from benchmark.experiment import Experiment
from benchmark.hashing import hash_documents, hash_value
from benchmark.planning.configs import STEP_REFERENCE, SystemConfig, configure_systems, step_reference
from benchmark.protocols.splits import Split, Splitter
from benchmark.store.record import Identity, Setup
from benchmark.system import PlansWork, Task

log = logging.getLogger("nerbench")


@dataclass(frozen=True)
class Probe:
    """What a forgetting run is measured on while it trains."""

    questions: Sequence[SquadQuestion]
    validation: Sequence[Document]


@dataclass(frozen=True)
class Run:
    setup: Setup
    config: SystemConfig
    split: Split
    probe: Probe | None = None

    @property
    def title(self) -> str:
        identity = self.setup.identity
        budget = "" if identity.budget is None else f", t={identity.budget}"
        return f"{identity.system} (fold {identity.fold}{budget}, seed {identity.seed})"

    @property
    def task(self) -> Task:
        """With lists of its own, since a system may shuffle or extend them."""
        return Task(
            train=list(self.split.train),
            validation=list(self.split.validation),
            unlabelled=list(self.split.unlabelled),
            types=list(self.setup.corpus.types),
            seed=self.setup.identity.seed,
            step_limit=self.setup.identity.step_limit,
        )

    @property
    def can_work(self) -> bool:
        """False for a system that needs training documents and gets none. It scores 0."""
        system = self.config.plugin.system
        return self.setup.identity.budget != 0 or system.zero_shot or not system.learns()


def plan_runs(experiment: Experiment) -> list[Run]:
    is_sample = (experiment.dataset or experiment.train or "sample").lower() == "sample"
    recipe = experiment.recipe or ("quick" if is_sample else "paper")
    configs = configure_systems(experiment, recipe)
    if experiment.unlabelled and not any(config.plugin.system.reads_unlabelled for config in configs):
        raise InputError("--unlabelled: no system in this run learns from unlabelled text; msqa-distilled does")
    if experiment.forgetting and 0 in experiment.budgets:
        raise InputError("forgetting is measured during training, so it cannot take a budget of 0")
    corpus = load_corpus(
        experiment.dataset,
        train=experiment.train,
        validation=experiment.validation,
        test=experiment.test,
        types=experiment.types,
        rename=experiment.rename,
        questions=experiment.questions,
        reading=Reading(
            format=experiment.format,
            offsets=experiment.offsets,
            encoding=experiment.encoding,
            tag_column=experiment.tag_column,
            token_column=experiment.token_column,
        ),
    )
    for doubt in doubts_about(corpus.documents):
        log.warning(doubt)
    planner = _Planner(experiment, recipe, Splitter(corpus, experiment))
    folds = planner.splitter.chosen_folds(experiment.folds)
    # Systems vary fastest, so that an interrupted grid still compares them.
    grid = product(experiment.budgets, experiment.seeds, folds, configs)
    runs = [planner.run(config, fold, budget, seed) for budget, seed, fold, config in grid]
    return list({run.setup.identity.key: run for run in runs}.values())


class _Planner:
    def __init__(self, experiment: Experiment, recipe: str, splitter: Splitter) -> None:
        self.experiment = experiment
        self.recipe = recipe
        self.splitter = splitter
        self.questions: list[SquadQuestion] = []
        if experiment.forgetting:
            self.questions = sample_squad(load_squad("dev", experiment.squad_dev), experiment.squad_questions)
        self._steps: dict[tuple[int, int, int], tuple[int, str]] = {}

    def run(self, config: SystemConfig, fold: int, budget: int | None, seed: int) -> Run:
        system = config.plugin.system
        options, grid = config.identify(budget)
        split = self.splitter.split(fold, budget, seed, tuned=bool(grid))
        sizes = split.sizes
        if system.reads_unlabelled:
            split = self.splitter.with_all_unlabelled(split, fold)
            sizes["unlabelled"] = Size.of(split.unlabelled)
        steps, rule = self._step_limit(fold, budget, seed) if budget and system.gradient_trained else (None, "")
        types = self.splitter.corpus.types
        identity = Identity(
            system=config.plugin.label,
            version=system.version,
            plugin_hash=config.plugin.file_hash,
            options=options,
            grid=grid,
            types=[kind.name for kind in types],
            questions={kind.name: kind.question for kind in types} if system.reads_questions else {},
            test_set=self.splitter.test_set,
            training_set=self.splitter.training_set,
            data=_hash_split(split) if budget else "",
            fold=fold,
            budget=budget,
            seed=seed,
            step_limit=steps,
            step_rule=rule,
            squad_probe=hash_squad(self.questions) if self.questions else "",
            unlabelled=self.splitter.own_text_hash if system.reads_unlabelled else "",
        )
        setup = Setup(
            identity=identity,
            name=config.plugin.name,
            recipe=self.recipe,
            changed=config.changed_options(budget),
            corpus=self.splitter.record,
            sizes=sizes,
            subsets=split.subsets,
            duplicates=count_shared_texts(split.test, [*split.train, *split.validation]),
        )
        probe = Probe(self.questions, self.splitter.folds[fold].validation) if self.questions else None
        return Run(setup, config, split, probe)

    def _step_limit(self, fold: int, budget: int, seed: int) -> tuple[int, str]:
        """The equal-steps rule: as many steps as the reference system takes on these documents."""
        if (key := (fold, budget, seed)) not in self._steps:
            system = step_reference(self.experiment, self.recipe).create(budget)
            assert isinstance(system, PlansWork)
            train = self.splitter.split(fold, budget, seed, tuned=False).train
            try:
                steps = system.workload(Task(train=train, types=self.splitter.corpus.types), []).steps
            except InputError as error:
                raise InputError(f"budgets take their steps from {STEP_REFERENCE}, but: {error}") from error
            rule = f"{system.options.epochs} epochs of {STEP_REFERENCE} at batch {system.options.batch_size}"
            for name in ("min_steps", "window", "overlap"):
                if (value := getattr(system.options, name)) != getattr(system.Options, name):
                    rule += f", {name}={value}"
            self._steps[key] = steps, rule
        return self._steps[key]


def _hash_split(split: Split) -> str:
    return hash_value([hash_documents(split.train), hash_documents(split.validation)])
