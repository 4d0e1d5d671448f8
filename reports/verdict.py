"""What won, by how much, and whether that is beyond noise, in plain sentences."""

from benchmark.wording import plural
from reports.boards import Contest
from reports.provenance import warnings_about
from reports.rows import grouped
from reports.score_tables import interval, p_value, seed_caveat

_CLEAR_OF_THE_REST = "Its lead over the rest is beyond noise."


def verdict(contest: Contest) -> str:
    order = sorted(range(len(contest.ranked)), key=lambda index: -contest.ranked[index].score("micro").mean)
    sentences = _alone(contest) if len(order) == 1 else _winner(contest, order)
    for nested, rows in grouped(contest.rows, lambda row: row.out_of_reach["nested"]).items():
        if nested:
            names = ", ".join(contest.labels[row] for row in rows)
            sentences.append(f"Out of reach for {names}: {plural(nested, 'nested mention')}.")
    if contest.comparisons:
        sentences += seed_caveat(contest)
    else:
        sentences.append("A fold has a single test document, so noise cannot be estimated.")
    if apart := [contest.labels[row] for row in contest.rows if row not in contest.ranked]:
        sentences.append(f"Not compared, as their folds or training subsets differ: {', '.join(apart)}.")
    return " ".join([*sentences, *(f"Warning: {warning}" for warning in warnings_about(contest.labels))])


def _alone(contest: Contest) -> list[str]:
    row = contest.ranked[0]
    noise = f" (95% interval {interval(contest.comparisons['micro'].estimates[0])})" if contest.comparisons else ""
    return [f"On {contest.title}, {contest.labels[row]} has a micro-F1 of {100 * row.score('micro').mean:.2f}{noise}."]


def _winner(contest: Contest, order: list[int]) -> list[str]:
    names = [contest.labels[row] for row in contest.ranked]
    best, second = order[:2]
    top, next_best = (100 * contest.ranked[index].score("micro").mean for index in (best, second))
    if round(top - next_best, 2) == 0:
        return [f"On {contest.title}, {names[best]} and {names[second]} tie at a micro-F1 of {top:.2f}."]
    sentences = [
        f"On {contest.title}, {names[best]} has the highest micro-F1, {top:.2f}, "
        f"which is {top - next_best:.2f} points above {names[second]}."
    ]
    if comparison := contest.comparisons.get("micro"):
        lead = comparison.between(best, second)
        sentences.append(
            f"That lead {'is beyond noise' if lead.is_significant else 'could be noise'} "
            f"(95% interval {interval(lead.estimate)}; Holm-corrected p {_with_sign(lead.holm_p_value)})."
        )
        if others := order[2:]:
            beaten = set(comparison.beaten_by(best)) & set(others)
            rest = [names[index] for index in others if index not in beaten]
            sentences.append(f"Its lead over {', '.join(rest)} could be noise." if rest else _CLEAR_OF_THE_REST)
    by_macro = max(order, key=lambda index: contest.ranked[index].score("macro").mean)
    if by_macro != best:
        sentences.append(f"On macro-F1, {names[by_macro]} is highest.")
    return sentences


def _with_sign(value: float) -> str:
    text = p_value(value)
    return text if text.startswith("<") else f"= {text}"
