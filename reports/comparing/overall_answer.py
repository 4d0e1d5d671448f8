"""The one answer for several corpora."""

import re
from collections.abc import Iterator
from statistics import fmean

from benchmark.lists import grouped
from benchmark.wording import rounded
from reports.comparing import gaps
from reports.comparing.answer import Answer, Point, ScoreLine, headline, shortfall, with_short_names
from reports.comparing.notes import hardware_note
from reports.comparing.overall import Overall
from reports.comparing.serving import serving_costs
from reports.comparing.terms import about
from reports.comparing.verdict import doubtful_leads, interval, is_tie, noise_in, seed_caveat, warnings_of

_COUNTS_AND_PLURALS = re.compile(r"[\d,]+|\bha(s|ve)\b|s\b")


def overall_answer(overall: Overall) -> Answer:
    """It needs an averaged system."""
    names, tested = list(overall.averages), overall.significance
    title = ", ".join(filter(None, [f"Averaged over {len(overall.comparisons)} corpora", overall.amount.in_words]))
    standings = [_standing(overall, name, at) for at, name in enumerate(names)]
    points = [Point("Score", _scores(overall, title)), Point("How sure", _sureness(overall))]
    points.append(Point("Cost", _costs(overall, standings)))
    if len(names) > 1:
        best, rival = (overall.systems[name] for name in names[:2])
        points.append(shortfall([(c, best[c], rival[c]) for c in overall.comparisons], names[1]))
    first = headline(standings, is_clear=bool(tested and len(tested.beaten_by(0)) == len(names) - 1))
    systems = {name: next(iter(rows.values())).system for name, rows in overall.systems.items()}
    return Answer(title, first, with_short_names(points, systems), _cautions(overall), standings, overall.stem)


def _standing(overall: Overall, name: str, at: int) -> ScoreLine:
    rows, tested = overall.systems[name], overall.significance
    comparison, row = next(iter(rows.items()))
    latencies = [cost.p50_ms for cost in serving_costs(list(rows.values())).values()]
    latency = fmean(latencies) if len(latencies) == len(rows) else None
    estimate = tested.estimates[at] if tested else None
    number = overall.number_of(name)
    return ScoreLine(name, about(row), number, overall.averages[name], estimate, latency, comparison.link(row))


def _scores(overall: Overall, where: str) -> str:
    names, tested = list(overall.averages), overall.significance
    top = 100 * overall.averages[names[0]]
    if len(names) == 1:
        spread = f" (95% interval {interval(tested.estimates[0])})" if tested else ""
        return f"{where}, {names[0]} has a micro-F1 of {top:.2f}{spread}."
    if is_tie(*(overall.averages[name] for name in names[:2])):
        return f"{where}, {names[0]} and {names[1]} tie at a micro-F1 of {top:.2f}."
    first, second = (overall.systems[name] for name in names[:2])
    ahead = sum(first[c].score("micro").mean > second[c].score("micro").mean for c in overall.comparisons)
    return (
        f"{where}, {names[0]} has the highest micro-F1, {top:.2f}, which is "
        f"{top - 100 * overall.averages[names[1]]:.2f} points above {names[1]}. It is ahead on {ahead} of them."
    )


def _sureness(overall: Overall) -> str:
    names, tested, sentences = list(overall.averages), overall.significance, []
    if not tested:
        return "A corpus has a single test document or group, so noise cannot be estimated."
    if len(names) > 1 and not is_tie(*(overall.averages[name] for name in names[:2])):
        sentences.append(f"On these corpora that lead {noise_in(tested.between(0, 1))}.")
    leads = {name: tested.between(0, at) for at, name in enumerate(names) if at > 1}
    sentences += doubtful_leads("Its lead", leads, tested)
    return " ".join([*sentences, *dict.fromkeys(caveat for c in overall.comparisons for caveat in seed_caveat(c))])


def _costs(overall: Overall, standings: list[ScoreLine]) -> str:
    if not (timed := [f"{own.label} takes {rounded(own.latency_ms)} ms" for own in standings[:2] if own.latency_ms]):
        return ""
    rows = [row for own in standings[:2] for row in overall.systems[own.label].values()]
    shared = any(cost.shared_device for cost in serving_costs(rows).values())
    return (
        f"For a document, {' and '.join(timed)}{', timed on a shared device' if shared else ''}. {hardware_note(rows)}"
    )


def _cautions(overall: Overall) -> list[str]:
    comparisons, sentences = overall.comparisons, []
    if left_out := [name for name in overall.systems if name not in overall.averages]:
        sentences.append(f"Not averaged, for lack of comparable runs on every corpus: {', '.join(left_out)}.")
    if missing := [run for comparison in comparisons for run in comparison.missing]:
        sentences.append(" ".join(gaps.in_full(missing, with_corpus=True)))
    return [*sentences, *overall.differences, *_warnings(overall)]


def _warnings(overall: Overall) -> Iterator[str]:
    """Of those that differ only in their counts, one is given. Each corpus's own answer has all of its own."""
    found = ((c.corpus_title, warning) for c in overall.comparisons for warning in warnings_of(c))
    for alike in grouped(found, lambda pair: _COUNTS_AND_PLURALS.sub("", pair[1])).values():
        warning = alike[0][1]
        same = ", ".join(title for title, own in alike if own == warning)
        similar = ", ".join(title for title, own in alike if own != warning)
        yield f"Warning ({same}): {warning}" + (f" There are such warnings for {similar} too." if similar else "")
