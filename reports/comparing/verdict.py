"""What won, by how much, and whether that is beyond noise, in plain sentences."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from statistics import fmean

from benchmark.lists import grouped
from benchmark.metrics.significance import LEVEL, Difference, Estimate, Significance
from benchmark.protocols.amounts import FEWEST
from benchmark.store.data_warnings import data_warnings
from benchmark.wording import plural, rounded
from reports.comparing import gaps
from reports.comparing.comparisons import Comparison
from reports.comparing.costs import serving_costs
from reports.comparing.rows import Row
from reports.comparing.warnings import warnings_about


def scores(comparison: Comparison) -> list[str]:
    where, ranking, names = f"On {comparison.title}", comparison.ranking, comparison.labels
    if not ranking:
        return [f"{where}, no system finished all its runs."]
    best, top = ranking[0], 100 * ranking[0].score("micro").mean
    if len(ranking) == 1:
        spread = f" (95% interval {interval(estimate)})" if (estimate := comparison.estimate(best)) else ""
        return [f"{where}, {names[best]} has a micro-F1 of {top:.2f}{spread}."]
    second = ranking[1]
    if _has_tie(comparison):
        sentences = [f"{where}, {names[best]} and {names[second]} tie at a micro-F1 of {top:.2f}."]
    else:
        lead = f"{top - 100 * second.score('micro').mean:.2f} points above {names[second]}"
        sentences = [f"{where}, {names[best]} has the highest micro-F1, {top:.2f}, which is {lead}."]
    if (by_macro := max(ranking, key=lambda row: row.score("macro").mean)) != best:
        sentences.append(f"On macro-F1, {names[by_macro]} is highest.")
    return sentences


def is_tie(first: float, second: float) -> bool:
    return round(100 * (first - second), 2) == 0


def _has_tie(comparison: Comparison) -> bool:
    return is_tie(*(row.score("micro").mean for row in comparison.ranking[:2]))


def sureness(comparison: Comparison) -> list[str]:
    if not (tested := comparison.significance.get("micro")):
        return (
            ["A fold has a single test document or group, so noise cannot be estimated."] if comparison.ranked else []
        )
    ranking, names = comparison.ranking, comparison.labels
    leads = {names[row]: comparison.lead(ranking[0], row) for row in ranking[1:]}
    sentences = []
    if leads and (lead := leads.pop(names[ranking[1]])) and not _has_tie(comparison):
        sentences.append(f"That lead {noise_in(lead)}.")
        if lead.is_tested and not lead.is_significant:
            sentences.append(_how_to_settle(comparison, tested, lead))
    if leads:
        whose = f"The lead of {names[ranking[0]]}" if _has_tie(comparison) else "Its lead"
        sentences += doubtful_leads(whose, leads, tested) or [f"{whose} over the rest is beyond noise."]
    return [*sentences, *seed_caveat(comparison)]


def doubtful_leads(whose: str, leads: Mapping[str, Difference], tested: Significance) -> list[str]:
    """With few seeds, even a large lead can fail only the correction. A reader must not take that for a tie."""

    def doubt(lead: Difference) -> str:
        if not lead.is_tested:
            return "is not tested"
        if lead.p_value >= LEVEL:
            return "could be noise"
        return f"passes the test alone, but not once all {len(tested.tests)} pairs are allowed for"

    doubtful = grouped((name for name in leads if not leads[name].is_significant), lambda name: doubt(leads[name]))
    return [f"{whose} over {', '.join(names)} {text}." for text, names in doubtful.items()]


def noise_in(lead: Difference) -> str:
    """It follows "that lead"."""
    if not lead.is_tested:
        margin = 100 * replace(lead.noise, seeds=()).margin(LEVEL)
        return (
            f"could be noise, and is not tested; the choice of test documents alone may move it by {margin:.2f} points"
        )
    figures = [f"Holm-corrected p {p_with_sign(lead.holm_p_value)}"]
    if (lead.estimate.low, lead.estimate.high) != (-1, 1):
        figures.insert(0, f"95% interval {interval(lead.estimate)}")
    return f"{'is beyond noise' if lead.is_significant else 'could be noise'} ({'; '.join(figures)})"


def costs(comparison: Comparison) -> list[str]:
    if not (found := serving_costs(best := comparison.ranking[:2])):
        return []
    row, cost = next(iter(found.items()))
    sentences = [f"To use, {comparison.labels[row]} takes {cost.in_words()}."]
    if len(found) > 1:
        sentences.append(f"{comparison.labels[best[1]]} takes {rounded(found[best[1]].p50_ms)} ms a document.")
    return sentences


def cautions(comparison: Comparison) -> list[str]:
    """What was left out, and what to distrust."""
    sentences = []
    if flattered := [label for row, label in comparison.labels.items() if row.has_failures]:
        sentences.append(f"Not ranked, since a mean without the failed runs may flatter: {', '.join(flattered)}.")
    if comparison.missing:
        sentences.append(" ".join(gaps.in_full(comparison.missing)))
    for nested, rows in grouped(comparison.given_rows, lambda row: row.out_of_reach["nested"]).items():
        if nested:
            names = ", ".join(comparison.labels[row] for row in rows)
            sentences.append(f"Out of reach for {names}: {plural(nested, 'nested mention')}.")
    if apart := [comparison.labels[row] for row in comparison.apart]:
        sentences.append(f"Not compared, as their folds or training subsets differ: {', '.join(apart)}.")
    return [*sentences, *(f"Warning: {warning}" for warning in warnings_of(comparison))]


def warnings_of(comparison: Comparison) -> list[str]:
    of_data = data_warnings([run.record for row in comparison.rows for run in row.runs])
    return [*warnings_about(comparison.labels), *(f"{warning}." for warning in of_data)]


def _how_to_settle(comparison: Comparison, tested: Significance, lead: Difference) -> str:
    noise, remedy = lead.noise, tested.to_settle(lead)
    is_grouped = any(facts.resampled == "groups" for facts in comparison.grouping.values())
    if is_grouped:
        unit, count = "test group", sum(part.units for part in noise.documents)
    else:
        tests = (runs[0].record.sizes["test"] for runs in comparison.ranked[0].by_fold.values())
        unit, count = "test document", sum(test.documents for test in tests)
    if noise.least_p >= LEVEL:
        way_out = "; if they are mere categories, give --group none" if is_grouped else ""
        return f"No lead can be shown on {plural(count, unit)}{way_out}."
    cause = "the spread between seeds" if remedy.is_mostly_seeds else f"the choice of {unit}s"
    seeds, times = remedy.more_seeds, remedy.times_the_documents
    remedies = [plural(seeds, "more seed") if seeds else ""]
    remedies.append(plural(_rounded_up((times - 1) * count), f"more {unit}") if times else "")
    first, other = remedies if remedy.is_mostly_seeds else reversed(remedies)
    if not first:
        beyond = "100 more seeds or a hundredfold test set" if noise.seeds_differ else "a hundredfold test set"
        return f"Even {beyond} would not settle so small a lead."
    advice = f"If the lead holds, about {' or '.join(filter(None, [first, other]))} would settle it"
    alone = f"; more {unit if seeds else 'seed'}s alone would not" if noise.seeds_differ and not other else ""
    return f"The noise that hides it is mostly from {cause}. {advice}{alone}."


def _rounded_up(count: float) -> int:
    """To two digits, since it is a rough figure."""
    step = 10 ** max(len(str(int(count))) - 2, 0)
    return math.ceil(count / step) * step


def seed_caveat(comparison: Comparison) -> list[str]:
    return [*_one_seed(comparison), *_shared_subsets(comparison)] if comparison.ranked else []


def _one_seed(comparison: Comparison) -> list[str]:
    ranked, once = comparison.ranking, comparison.trained_once

    def named(rows: list[Row]) -> str:
        return "" if rows == ranked else f" for {', '.join(comparison.labels[row] for row in rows)}"

    sentences = []
    if once:
        source = "the choice of training documents" if all(row.record.deterministic for row in once) else "training"
        folds = " or --folds all" if len(once[0].record.corpus.permutations) > 1 else ""
        untested = f", so no lead {'' if once == ranked else 'with such a row '}is tested" if len(ranked) > 1 else ""
        sentences.append(
            f"With one seed{named(once)}, the noise from {source} was not measured{untested}; "
            "intervals cover only the choice of test documents. "
            f"To measure it, run the main command with --seeds 1,2,3{folds}."
        )
    if outside := [row for row in ranked if row.record.is_outside and len(row.runs) == 1 and not row.record.about]:
        sentences.append(
            f"With one seed{named(outside)}, noise from training is not covered; only the choice of test documents is."
        )
    return sentences


def _shared_subsets(comparison: Comparison) -> list[str]:
    if not comparison.amount.budget or comparison.amount.subsets != FEWEST:
        return []
    row = max(comparison.ranked, key=lambda row: len(row.runs))
    by_fold = ([set(run.record.subsets["train"].ids) for run in runs] for runs in row.by_fold.values())
    shares = [len(one & other) / len(one) for subsets in by_fold for one, other in combinations(subsets, 2)]
    shared = f"the seeds shared {fmean(shares):.0%} of their data" if shares else "seeds tend to share their data"
    return [
        f"A budget takes the fewest, densest training documents, and {shared}, so this may not hold for other "
        "training data; --subsets random draws true samples."
    ]


def interval(estimate: Estimate, digits: int = 2) -> str:
    return f"{100 * estimate.low:.{digits}f} to {100 * estimate.high:.{digits}f}"


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def p_with_sign(value: float) -> str:
    text = p_value(value)
    return text if text.startswith("<") else f"= {text}"
