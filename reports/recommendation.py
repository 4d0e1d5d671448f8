"""A race's answer: five plain lines, and the same as JSON values."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from benchmark.execution.standing import Finalist, Standing, is_beyond_noise, significance
from benchmark.metrics.learning_curve import LearningCurve
from benchmark.planning.race import in_words
from benchmark.store.stored import StoredRun
from benchmark.wording import plural, rounded
from reports.comparing.labels import backbone
from reports.comparing.rows import Row
from reports.comparing.serving import serving_cost
from reports.comparing.verdict import interval

FILE = "recommendation.json"
_MOST_TYPES, _GOOD_ENOUGH, _TOO_FEW = 3, 0.95, 10


@dataclass(frozen=True)
class Recommendation:
    """Scores are fractions. If no system is within the limits, only `summary` and `notes` say anything."""

    summary: str
    notes: list[str]
    runs: dict[str, int]  # how many each candidate has finished
    system: str | None = None
    label: str | None = None  # with its model and chosen settings
    f1: float | None = None
    low: float | None = None
    high: float | None = None
    measured_on: str | None = None  # test, or validation if the race was stopped before that
    latency_ms: dict[str, float] | None = None  # p50 and p95
    serving: dict[str, Any] | None = None
    run: str | None = None  # its folder, within the results folder
    runner_up: dict[str, Any] | None = None  # with the fields from `system` to `run`
    forecast: list[dict[str, float]] = field(default_factory=list)  # each with times, documents, f1, low and high
    types_to_label: list[str] = field(default_factory=list)


def recommendation(standing: Standing, folder: Path) -> Recommendation:
    notes, runs = list(_notes(standing)), dict(standing.runs)
    if not standing.finalists:
        return Recommendation(_none_within_limits(standing), notes, runs)
    choice, *others = standing.finalists
    # The two scores must be from the same documents.
    shown = [choice.tested or choice.validated]
    shown += [other.tested if choice.tested and other.tested else other.validated for other in others]
    first, *second = (_described(run, folder) for run in shown)
    forecast, types = _forecast(standing, first["f1"]), _types_to_label(choice.validated)
    cost = serving_cost([shown[0].record])
    lines = [
        f"Ship {first['label']}: nerbench ship {shlex.quote(str(folder))} --out MODEL",
        _score(choice, shown[0], first),
        f"It takes {cost.in_words()}." if cost else "What it costs to use could not be measured.",
        _runner_up(standing, second[0]) if second else "There is no runner-up: no other system qualified.",
        _more_labels(forecast, types, choice.validated),
    ]
    more: dict[str, Any] = {"runner_up": next(iter(second), None), "forecast": forecast, "types_to_label": types}
    return Recommendation("\n".join(lines), notes, runs, **first, **more)


def _described(run: StoredRun, folder: Path) -> dict[str, Any]:
    record, tested, cost = run.record, significance([run]), serving_cost([run.record])
    changed = {name: record.options[name] for name in record.changed if name not in record.resources}
    details = ", ".join(filter(None, [backbone(Row([run], {})), in_words(changed)]))
    place = run.folder.resolve().relative_to(folder.resolve())
    return {
        "system": record.identity.system,
        "label": f"{record.identity.system} ({details})" if details else record.identity.system,
        "f1": run.scores.micro.f1,
        "low": tested.estimates[0].low if tested else None,
        "high": tested.estimates[0].high if tested else None,
        "measured_on": "test" if place.parts[0] == "runs" else "validation",
        "latency_ms": {"p50": cost.p50_ms, "p95": cost.p95_ms} if cost else None,
        "serving": asdict(cost) if cost else None,
        "run": place.as_posix(),
    }


def _score(choice: Finalist, run: StoredRun, described: dict[str, Any]) -> str:
    line = f"Its F1 is {100 * described['f1']:.1f}"
    if described["low"] is not None:
        line += f" (95% interval {100 * described['low']:.1f} to {100 * described['high']:.1f})"
    line += f" on {plural(run.record.sizes['test'].documents, described['measured_on'] + ' document')}"
    if not choice.tested:
        line += ", which also chose it; it has not been tested"
    if choice.share < 1:
        line += f". There was time for only {choice.share:.0%} of its training; ship does all of it"
    return f"{line}."


def _runner_up(standing: Standing, other: dict[str, Any]) -> str:
    line = f"Runner-up: {other['label']}, with F1 {100 * other['f1']:.1f} on {other['measured_on']}"
    if other["latency_ms"]:
        line += f", at {rounded(other['latency_ms']['p50'])} ms"
    if (share := standing.finalists[1].share) < 1:
        line += f", after {share:.0%} of its training"
    ours, theirs = (100 * finalist.validated.scores.micro.f1 for finalist in standing.finalists)
    line += f". On validation it was {abs(ours - theirs):.1f} points {'ahead' if theirs > ours else 'behind'}"
    if not standing.gap:
        return f"{line}."
    line += f" (95% interval {interval(standing.gap.estimate, digits=1)})"
    if is_beyond_noise(standing.gap):
        return f"{line}, which is beyond noise."
    why = "so the cheaper is taken" if standing.is_by_cost else "but it is not much cheaper"
    return f"{line}: the two cannot be told apart, {why}."


def _forecast(standing: Standing, f1: float) -> list[dict[str, float]]:
    """The slope is from validation, and the starting point is the score that the answer gives."""
    choice = standing.finalists[0].validated
    if not standing.learns:
        return []
    points = {run.record.sizes["train"].documents: run.scores.micro.f1 for run in (*standing.curve, choice)}
    curve, forecast = LearningCurve.through(points), []
    for times in (2, 4):
        documents = times * standing.train_documents
        found = curve.forecast(f1, documents / choice.record.sizes["train"].documents)
        forecast.append(
            {"times": times, "documents": documents, "f1": found.value, "low": found.low, "high": found.high}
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
    needed = f"Labels are needed most for {weakest}." if types else "No type stands out as needing labels."
    if not forecast:
        return f"It is not trained, so there is no forecast for more labels. {needed}"
    twice, four_times = (f"{100 * f['f1']:.0f} ({100 * f['low']:.0f} to {100 * f['high']:.0f})" for f in forecast)
    guess = ", going by other systems' curves" if forecast[0]["sizes_measured"] == 1 else ""
    return (
        f"With twice the training documents ({forecast[0]['documents']:,}) expect F1 {twice}, "
        f"and with four times {four_times}{guess}. {needed}"
    )


def _none_within_limits(standing: Standing) -> str:
    limits, nearest = standing.limits, standing.over_limits[0]
    asked = [f"a p95 latency of {limits.latency_ms:g} ms"] if limits.latency_ms else []
    asked += [f"a cost of {limits.cost:g} for 1,000 documents"] if limits.cost else []
    cost = serving_cost([nearest.record])
    takes = f" The nearest is {nearest.identity.system}, which takes {cost.in_words()}." if cost else ""
    return f"No system meets the limits: none stays within {' and '.join(asked)}.{takes}"


def _notes(standing: Standing) -> Iterator[str]:
    for run in standing.over_limits if standing.finalists else ():
        cost = serving_cost([run.record])
        yield f"{run.identity.system} is over the limits" + (f": it takes {cost.in_words()}." if cost else ".")
    if standing.failed:
        yield f"Runs of {', '.join(standing.failed)} failed, and play no part."
    if standing.could_still_win:
        names = ", ".join(standing.could_still_win)
        yield f"There was no time to finish {names}, which could change the answer. The same command carries on."
