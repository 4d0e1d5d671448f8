"""Stored runs grouped into rows, which average folds and seeds and nothing else."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev

from benchmark.files import hash_value
from benchmark.lists import grouped
from benchmark.metrics.significance import Counts
from benchmark.metrics.spans import Outcomes
from benchmark.protocols.amounts import Amount
from benchmark.store.contents import MissingRun
from benchmark.store.predictions import FinishedRun
from benchmark.store.record import OWN_STEPS, RACE_STEPS, Identity, Record
from benchmark.store.stored import StoredRun


@dataclass(frozen=True)
class Spread:
    mean: float
    deviation: float | None

    def __str__(self) -> str:
        return self.with_decimals(2)

    def with_decimals(self, decimals: int) -> str:
        return " ± ".join(f"{100 * value:.{decimals}f}" for value in (self.mean, self.deviation) if value is not None)


@dataclass(frozen=True)
class Facet:
    """One setting in which rows may differ: its value, and how a label shows it."""

    value: str
    text: str


@dataclass(frozen=True, eq=False)
class Row:
    runs: Sequence[FinishedRun]
    facets: dict[str, Facet]
    missing: Sequence[MissingRun] = ()  # the folds and seeds that were begun, but give no scores

    @property
    def stored_runs(self) -> list[StoredRun]:
        return [run for run in self.runs if isinstance(run, StoredRun)]

    @property
    def has_failures(self) -> bool:
        return any(run.status == "failed" for run in self.missing)

    @property
    def record(self) -> Record:
        return self.runs[0].record

    @property
    def system(self) -> str:
        return self.record.identity.system

    @property
    def made_from(self) -> str:
        """The system or class behind its name."""
        return self.record.identity.variant_of or self.system

    def is_named(self, name: str) -> bool:
        return name.lower() in (self.system.lower(), self.record.name.lower())

    @property
    def is_random(self) -> bool:
        return any(run.record.is_random for run in self.runs)

    @property
    def budget(self) -> int | None:
        return self.record.identity.budget

    @property
    def amount(self) -> Amount:
        return self.record.identity.amount

    @property
    def first_finished(self) -> str:
        return min(run.record.finished for run in self.runs)

    @cached_property
    def by_fold(self) -> dict[int, list[FinishedRun]]:
        return dict(sorted(grouped(self.runs, lambda run: run.record.identity.fold).items()))

    @property
    def folds(self) -> tuple[int, ...]:
        return tuple(self.by_fold)

    @property
    def seeds(self) -> tuple[int, ...]:
        return tuple(sorted({run.record.identity.seed for run in self.runs}))

    @property
    def subsets(self) -> frozenset[tuple[int, str]]:
        """Under a budget or size: each fold, with the digest of each training set that a seed drew in it."""
        return frozenset((run.record.identity.fold, run.record.subsets["train"].digest) for run in self.runs)

    @cached_property
    def varies(self) -> bool:
        """False for a single run, and for seeds that all scored the same on every type."""
        return len(self.folds) > 1 or any(run.scores != self.runs[0].scores for run in self.runs)

    @property
    def out_of_reach(self) -> Counter[str]:
        """Test mentions by reason, summed over folds."""
        return sum((Counter(runs[0].record.out_of_reach) for runs in self.by_fold.values()), Counter())

    def spread(self, measure: Callable[[FinishedRun], float | None]) -> Spread | None:
        """Across folds, each the mean of its seeds; across seeds if there is one fold."""
        folds = [[v for run in runs if (v := measure(run)) is not None] for runs in self.by_fold.values()]
        values = [fmean(fold) for fold in folds if fold] if len(folds) > 1 else folds[0]
        has_spread = len(values if len(folds) > 1 else set(values)) > 1  # seeds that agree exactly get no ± 0.00
        return Spread(fmean(values), stdev(values) if has_spread else None) if values else None

    def counts(self, outcomes: Callable[[FinishedRun], Outcomes]) -> Counts:
        return {fold: {run.record.identity.seed: outcomes(run) for run in runs} for fold, runs in self.by_fold.items()}

    def count(self, measure: Callable[[FinishedRun], float]) -> float:
        """Summed over folds and averaged over seeds."""
        return sum(fmean(map(measure, runs)) for runs in self.by_fold.values())

    def score(self, scope: str, rate: str = "f1") -> Spread:
        """`scope` is micro or macro."""
        spread = self.spread(lambda run: getattr(getattr(run.scores, scope), rate))
        assert spread
        return spread

    def type_score(self, name: str, rate: str = "f1") -> Spread | None:
        """Over the folds with a gold mention of that type, which are the same for every system."""

        def measure(run: FinishedRun) -> float | None:
            score = run.scores.per_type.get(name)
            return getattr(score, rate) if score and score.tp + score.fn else None

        return self.spread(measure)


Labels = Mapping[Row, str]


def make_rows(runs: Sequence[FinishedRun], missing: Sequence[MissingRun] = ()) -> list[Row]:
    """The runs must share a test set. Each row takes those of `missing` that would have been in it."""
    rows = []
    missing_by_row = grouped(missing, lambda run: run.record and _row_key(run.record))
    for key, group in grouped(runs, lambda run: _row_key(run.record)).items():
        facets = _facets(group[0].record)
        # Another solver version or reference tokenizer can give one fold and seed two runs. Never average those.
        repeats = grouped(group, lambda run: (run.record.identity.fold, run.record.identity.seed)).values()
        for age in range(max(map(len, repeats))):
            layer = [sorted(same, key=lambda run: run.record.finished)[-1 - age] for same in repeats if len(same) > age]
            if age:
                rows.append(Row(layer, facets | {"age": Facet(str(age), f"earlier run {age}")}))
            else:
                rows.append(Row(layer, facets, missing_by_row.get(key, ())))
    return by_name(rows)


def by_name(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (row.system.lower(), [facet.text for facet in row.facets.values()]))


def _row_key(record: Record) -> tuple[str, Amount, str]:
    identity = record.identity
    if record.is_outside:  # one seed may have predicted a type that the others did not
        identity = identity.model_copy(update={"types": []})
    return identity.row_key, identity.amount, _step_rule(identity)


def _step_rule(identity: Identity) -> str:
    """A budget's steps differ between the runs of a row. In a race, each number of steps is a row of its own."""
    return f"{identity.step_limit} steps" if identity.step_rule == RACE_STEPS else identity.step_rule


def _facets(record: Record) -> dict[str, Facet]:
    identity = record.identity
    code = f"scored {record.finished[:16]}, " if record.is_outside else "code "
    code += identity.plugin_hash[:6]
    steps = {"": "", OWN_STEPS: "own steps"}.get(identity.step_rule, f"steps as {identity.step_rule}")
    if identity.step_rule == RACE_STEPS:
        steps = f"{identity.step_limit:,} steps"
    facets = {
        "system": Facet(identity.system, identity.system),
        "variant of": Facet(identity.variant_of, identity.variant_of),
        "version": Facet(str(identity.version), f"version {identity.version}"),
        "code": Facet(identity.plugin_hash, code if identity.plugin_hash else ""),
        "questions": Facet(hash_value(identity.questions), f"questions {hash_value(identity.questions)[:6]}"),
        "training set": Facet(identity.training_set, f"training set {identity.training_set[:6]}"),
        "steps": Facet(_step_rule(identity), steps),
        "probe": Facet(identity.squad_probe, f"SQuAD probe {identity.squad_probe[:4]}" if identity.squad_probe else ""),
        "extra": Facet(identity.unlabelled, f"files {identity.unlabelled[:4]}" if identity.unlabelled else ""),
    }
    if identity.threshold:
        facets["threshold"] = Facet(str(identity.threshold), f"scores from {identity.threshold:.2f}")
    if identity.lineage:
        start = repr([identity.lineage, identity.replay, identity.only_tested])
        facets["start"] = Facet(start, f"parent {identity.lineage[:6]}")
    for name, version in identity.libraries.items():  # a plugin may name it among its resources too, as below
        facets[f"option {name}"] = Facet(repr(version), f"{name}={version}")
    for name, value in identity.options.items():
        is_revision = name in record.resources and "://" not in value
        shown = value.rpartition(":")[2].rpartition("@")[2][:8] if is_revision else value
        facets[f"option {name}"] = Facet(repr(value), "" if shown == "" else f"{name}={shown}")
    for name, values in identity.grid.items():
        facets[f"option {name}"] = Facet(repr(values), f"{name} from {'/'.join(map(str, values))}")
    return facets
