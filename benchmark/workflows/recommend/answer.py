"""A race's answer: a few plain lines, and the same as JSON values."""

import math
import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmark.metrics.thresholds import Minimums
from benchmark.store.answers import Recommendation
from benchmark.store.record import ON_VALIDATION
from benchmark.store.stored import StoredRun
from benchmark.wording import plural, rounded
from benchmark.workflows.recommend.choice import (
    LearningCurve,
    Limits,
    best_entry,
    choose,
    expected_f1,
    hoped_f1,
    is_cheap_alternative,
    lead_of,
    significance,
    times_cheaper,
)
from benchmark.workflows.recommend.plan import Candidate, Entry, Plan
from reports.comparing.costs import serving_cost
from reports.comparing.labels import backbone
from reports.comparing.rows import Row
from reports.comparing.verdict import interval

_MOST_TYPES, _GOOD_ENOUGH, _TOO_FEW = 3, 0.95, 10
_LIKELY_WINNER, _WORTH_A_NOTE = 0.02, 0.005  # expected leads over the choice
_NEARLY_ALL = 0.9  # of a training


@dataclass(frozen=True)
class Standing:
    """A race as it stands."""

    plan: Plan
    limits: Limits
    tested: Mapping[Entry, StoredRun]
    seconds_to_settle: Callable[[Candidate], float | None]

    @cached_property
    def expected(self) -> dict[Entry, float]:
        return expected_f1(self.plan.candidates, self.limits)

    @cached_property
    def finalists(self) -> list[Entry]:
        """The choice first. There are none if no system is within the limits."""
        return choose(list(self.expected)) if self.expected else []

    @cached_property
    def over_limits(self) -> list[StoredRun]:
        """A run of each system that has none within them, the nearest first."""
        within = {entry.candidate for entry in self.expected}
        runs = [best_entry(own).stored for own in self.plan.candidates if own.entries and own not in within]
        return sorted(runs, key=lambda run: self.limits.excess(run.record))

    @cached_property
    def hopefuls(self) -> dict[Candidate, float]:
        """Those that lacked time, with the lead that each is expected to take. It is infinite if nothing tells."""
        over = {run.identity.system for run in self.over_limits if self.limits.excess(run.record) > 1}
        ladder, choice = [own for own in self.plan.candidates if own.is_rung], self.finalists[0].candidate
        # More time is better spent on the chosen rung than on a lower one that it has beaten.
        beaten = [own for own in ladder[: ladder.index(choice)] if own.entries] if choice.is_rung else []
        leads, is_ladder_over = {}, False
        for own in self.plan.candidates:
            is_ladder_over |= own.is_rung and own.name in over  # a higher rung is slower still
            is_out = own.name in over or (own.is_rung and is_ladder_over) or own.has_failed or own in beaten
            if own.reached < _NEARLY_ALL and not is_out:
                hoped = hoped_f1(own, self.expected)
                leads[own] = math.inf if hoped is None else hoped - self.expected[self.finalists[0]]
        return dict(sorted(leads.items(), key=lambda item: -item[1]))


def recommendation(standing: Standing, folder: Path) -> Recommendation:
    plan = standing.plan
    notes, runs = list(_notes(standing)), {own.name: len(own.entries) for own in plan.candidates}
    if not standing.finalists:
        return Recommendation(_none_within_limits(standing), notes, runs)
    choice, *others = standing.finalists
    # Scores that are set beside each other must be from the same documents.
    shown = {choice: standing.tested.get(choice, choice.stored)}
    shown |= {own: standing.tested.get(own, own.stored) if choice in standing.tested else own.stored for own in others}
    described = {entry: _described(run, _settings(entry, plan)) for entry, run in shown.items()}
    first, cheap = described[choice], next((own for own in others if is_cheap_alternative(own, choice)), None)
    forecast, types = _forecast(standing, first["f1"]), _types_to_label(choice.stored)
    cost, provisional = serving_cost([shown[choice].record]), _provisional(standing)
    command = f"nerbench ship {shlex.quote(str(folder))} --out MODEL"
    how = command if choice.candidate.config.can_be_saved else "first give it save and load."
    lines = [
        f"{'Provisional: ship' if provisional else 'Ship'} {first['label']}: {how}",
        _score(choice, shown[choice], first, standing.limits.minimums),
        f"It takes {cost.in_words()}." if cost else "What it costs to use could not be measured.",
        provisional,
        _runner_up(standing, described[others[0]]) if others else "There is no runner-up.",
        _cheaper(cheap, choice, described[cheap], first) if cheap else None,
        _more_labels(forecast, types, choice.stored),
    ]
    entries = (entry for own in plan.candidates for entry in own.entries)
    return Recommendation(
        "\n".join(filter(None, lines)),
        notes,
        runs,
        **first,
        runner_up=described[others[0]] if others else None,
        cheaper=described[cheap] if cheap else None,
        provisional=provisional,
        forecast=forecast,
        types_to_label=types,
        weighed=sorted({plan.final_run(entry).record.identity.key for entry in entries}),
    )


def _settings(entry: Entry, plan: Plan) -> list[str]:
    """One of our own candidates has a name that stands for its options, so only what the race chose is shown."""
    return entry.stored.record.changes if plan.is_named else [entry.candidate.settings[entry.setting][1]]


def _described(run: StoredRun, settings: list[str]) -> dict[str, Any]:
    record, tested, cost = run.record, significance([run]), serving_cost([run.record])
    details = ", ".join(filter(None, [backbone(Row([run], {})), *settings]))
    is_raced = record.corpus.name.endswith(ON_VALIDATION)
    return {
        "system": record.identity.system,
        "label": f"{record.identity.system} ({details})" if details else record.identity.system,
        "f1": run.scores.micro.f1,
        "precision": run.scores.micro.precision,
        "recall": run.scores.micro.recall,
        "low": tested.estimates[0].low if tested else None,
        "high": tested.estimates[0].high if tested else None,
        "measured_on": "validation" if is_raced else "test",
        "latency_ms": {"p50": cost.p50_ms, "p95": cost.p95_ms} if cost else None,
        "serving": asdict(cost) if cost else None,
        "run": "/".join(run.folder.parts[-5 if is_raced else -4 :]),
    }


def _score(choice: Entry, run: StoredRun, described: dict[str, Any], minimums: Minimums) -> str:
    line = f"Its F1 is {100 * described['f1']:.1f}"
    if described["low"] is not None:
        line += f" (95% interval {100 * described['low']:.1f} to {100 * described['high']:.1f})"
    line += f" on {plural(run.record.sizes['test'].documents, described['measured_on'] + ' document')}"
    if run is choice.stored:
        line += ", which also chose it; it has not been tested"
    line += f"{_if_short(choice)}."
    if minimums:
        kept = (
            f"It keeps the spans that score {choice.threshold:.2f} or more"
            if choice.threshold
            else "It needs no threshold"
        )
        rates = f"precision is {run.scores.micro.precision:.3f} and its recall {run.scores.micro.recall:.3f}"
        line += f" {kept} for {minimums} on validation; on {described['measured_on']} its {rates}."
    return line


def _if_short(entry: Entry) -> str:
    return f", after {_percent(entry.share)} of its usual training" if entry.share < _NEARLY_ALL else ""


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"


def _provisional(standing: Standing) -> str | None:
    plan = standing.plan
    if likely := [own for own, lead in standing.hopefuls.items() if lead >= _LIKELY_WINNER]:
        return f"A likely winner lacked time: {_lacking(standing, likely)}"
    if plan.is_named or any(own.steps and own.entries for own in plan.candidates):
        return None
    if plan.left_out or any(own.has_failed for own in plan.candidates):
        return "No encoder could be trained, and one usually wins. Mend what the warnings of recommend name."
    return "There was no time for an encoder, which usually wins. Give recommend --time 20m, or more."


def _lacking(standing: Standing, candidates: list[Candidate]) -> str:
    """What each has had, and the time that would settle it for the first."""
    had = (
        f"{own.name} had {_percent(own.reached)} of its training" if own.entries else f"{own.name} did not run"
        for own in candidates
    )
    seconds = standing.seconds_to_settle(candidates[0])
    time = f"--time {math.ceil(seconds / 60)}m" if seconds else "a longer --time"
    return f"{', '.join(had)}. Running recommend again with {time} trains {candidates[0].name}."


def _runner_up(standing: Standing, described: dict[str, Any]) -> str:
    choice, other = standing.finalists[:2]
    line = f"Runner-up: {described['label']}, with F1 {100 * described['f1']:.1f} on {described['measured_on']}"
    if described["latency_ms"]:
        line += f", at {rounded(described['latency_ms']['p50'])} ms"
    ours, theirs = (100 * entry.stored.scores.micro.f1 for entry in (choice, other))
    mentions = plural(sum(choice.stored.record.sizes["test"].mentions.values()), "validation mention")
    line += f"{_if_short(other)}. On the {mentions} it was {abs(ours - theirs):.1f} points"
    line += " ahead" if theirs > ours else " behind"
    pair = (other, choice) if theirs > ours else (choice, other)
    if gap := lead_of(*(entry.stored for entry in pair)):
        line += f" (95% interval {interval(gap.estimate, digits=1)})"
    if standing.expected[other] > standing.expected[choice]:
        return f"{line}. That is within a point, so the cheaper is taken."
    if theirs <= ours:
        return f"{line}."
    evidence = "in cross-validation" if choice.folds and other.folds else "on other corpora"
    return f"{line}. That is too little to outweigh how they do {evidence}."


def _cheaper(entry: Entry, choice: Entry, described: dict[str, Any], chosen: dict[str, Any]) -> str:
    on_same = described["measured_on"] == chosen["measured_on"]
    loss = 100 * ((chosen["f1"] if on_same else choice.stored.scores.micro.f1) - described["f1"])
    is_priced = any(own.stored.record.cost_per_1000 for own in (entry, choice))
    ours, theirs = ((own["latency_ms"] or {}).get("p50") for own in (described, chosen))
    times = theirs / ours if on_same and ours and theirs else times_cheaper(entry, choice)
    saves = "costs far less" if is_priced else f"is {rounded(times)} times as fast"
    gives = f"gives up {loss:.1f} points" if loss > 0 else f"happened to score {-loss:.1f} points more"
    return (
        f"If cost matters more: {described['label']} {saves}, and {gives} on {described['measured_on']}. "
        f"Ship it with --system {shlex.quote(entry.candidate.name)}."
    )


def _forecast(standing: Standing, f1: float) -> list[dict[str, float]]:
    """The slope is from validation, and the starting point is the score that the answer gives."""
    choice = standing.finalists[0]
    if not choice.candidate.learns:
        return []
    # With the recipe's settings, or the gain of tuning would count as that of documents.
    steps = choice.run.record.identity.step_limit
    alike = [own for own in choice.candidate.entries if not own.setting and own.run.record.identity.step_limit == steps]
    points = {len(own.run.split.train): own.stored.scores.micro.f1 for own in alike or [choice]}
    curve, forecast = LearningCurve.through(points), []
    corpus = choice.run.record.corpus
    labelled = sum(corpus.splits[name].documents for name in corpus.permutations[0].train)
    for times in (2, 4):
        found = curve.forecast(f1, times * labelled / len(choice.run.split.train))
        forecast.append(
            {"times": times, "documents": times * labelled, "f1": found.value, "low": found.low, "high": found.high}
            | {"sizes_measured": len(points)}
        )
    return forecast


def _types_to_label(validated: StoredRun) -> list[str]:
    """Those with the lowest F1. One that validation lacks counts as 0 if training has few of it too."""
    trained, scores = validated.record.sizes["train"].mentions, validated.scores.per_type

    def f1(name: str) -> float:
        if name in scores and scores[name].tp + scores[name].fn:
            return scores[name].f1
        return float(trained.get(name, 0) >= _TOO_FEW)

    weak = (name for name in validated.identity.types if f1(name) < _GOOD_ENOUGH)
    return sorted(weak, key=lambda name: (f1(name), trained.get(name, 0)))[:_MOST_TYPES]


def _more_labels(forecast: list[dict[str, float]], types: list[str], validated: StoredRun) -> str:
    trained = validated.record.sizes["train"].mentions
    weakest = ", ".join(f"{name} ({trained.get(name, 0):,} in training)" for name in types)
    needed = f" Labels are needed most for {weakest}." if types else " No type stands out as needing labels."
    if len(validated.identity.types) == 1:
        needed = ""
    if not forecast:
        return f"It is not trained, so there is no forecast for more labels.{needed}"
    twice, four_times = (f"{100 * f['f1']:.0f} ({100 * f['low']:.0f} to {100 * f['high']:.0f})" for f in forecast)
    guess = ", going by other systems' curves" if forecast[0]["sizes_measured"] == 1 else ""
    return (
        f"With twice the labelled documents ({forecast[0]['documents']:,} to train on) expect F1 {twice}, "
        f"and with four times {four_times}{guess}.{needed}"
    )


def _none_within_limits(standing: Standing) -> str:
    if not standing.over_limits:
        return "There is nothing to recommend, as no system has finished a run."
    limits, nearest = standing.limits, standing.over_limits[0]
    if limits.excess(nearest.record) <= 1:
        return f"No system meets the limits: at no threshold did one reach {limits.minimums} on validation."
    asked = [f"a p95 latency of {limits.latency_ms:g} ms"] if limits.latency_ms else []
    asked += [f"a cost of {limits.cost:g} for 1,000 documents"] if limits.cost else []
    cost = serving_cost([nearest.record])
    takes = f" The nearest is {nearest.identity.system}, which takes {cost.in_words()}." if cost else ""
    return f"No system meets the limits: none that was tried stays within {' and '.join(asked)}.{takes}"


def _notes(standing: Standing) -> Iterator[str]:
    if failed := [own.name for own in standing.plan.candidates if own.has_failed]:
        yield f"Runs of {', '.join(failed)} failed, and play no part."
    if not standing.finalists:
        return
    for run in standing.over_limits:
        cost = serving_cost([run.record])
        if standing.limits.excess(run.record) <= 1:
            yield f"{run.identity.system} does not reach {standing.limits.minimums} at any threshold."
        else:
            yield f"{run.identity.system} is over the limits" + (f": it takes {cost.in_words()}." if cost else ".")
    if possible := [own for own, lead in standing.hopefuls.items() if _WORTH_A_NOTE <= lead < _LIKELY_WINNER]:
        yield f"More time may gain a point or two: {_lacking(standing, possible)}"
    if (tested := standing.tested.get(standing.finalists[0])) and standing.limits.excess(tested.record) > 1:
        yield "The choice was within the limits on the validation documents, but is over them on the test documents."
