"""Systems across several corpora: their average, mean rank, and what may be said of the lead."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from benchmark.lists import grouped
from benchmark.metrics.significance import Significance, average
from benchmark.protocols.amounts import Amount
from reports.comparing import gaps
from reports.comparing.comparisons import Comparison
from reports.comparing.rows import Row
from reports.comparing.verdict import interval, p_with_sign, seed_caveat, warnings_of


@dataclass(frozen=True, eq=False)
class Overall:
    """The comparisons of several test sets at one amount of training data."""

    amount: Amount
    comparisons: Sequence[Comparison]

    @property
    def stem(self) -> str:
        return "systems-by-corpus" + ("" if self.amount.is_whole else f"-{self.amount.name}")

    @cached_property
    def systems(self) -> dict[str, dict[Comparison, Row]]:
        """By name. A system with one row on each corpus is one line, though its backbone may change, as in papers."""
        rows = [(comparison, row) for comparison in self.comparisons for row in comparison.rows]
        counts = Counter((comparison, row.system) for comparison, row in rows)
        several = {system for (_, system), count in counts.items() if count > 1}
        labels = grouped(rows, lambda pair: pair[1].system)
        varying = {system for system, own in labels.items() if len({c.labels[row] for c, row in own}) > 1} - several
        named = grouped(rows, lambda pair: pair[1].system if pair[1].system in varying else pair[0].labels[pair[1]])
        return {name: dict(named[name]) for name in sorted(named, key=str.lower)}

    @cached_property
    def averages(self) -> dict[str, float]:
        """Of those that are ranked on every corpus, the best first. Two cuts of one corpus are never averaged."""
        records = [comparison.rows[0].record for comparison in self.comparisons]
        sources = {record.data_version.source if record.data_version else record.corpus.name for record in records}
        found = {
            name: fmean(row.score("micro").mean for row in rows.values())
            for name, rows in self.systems.items()
            if len(sources) == len(records) and all(rows.get(c) in c.ranked for c in self.comparisons)
        }
        return dict(sorted(found.items(), key=lambda pair: -pair[1]))

    def mean_rank(self, name: str) -> float:
        """Among the averaged systems. Equal scores share their places."""

        def rank(comparison: Comparison) -> float:
            scores = {own: round(self.systems[own][comparison].score("micro").mean, 4) for own in self.averages}
            return 0.5 + sum((score > scores[name]) + (score == scores[name]) / 2 for score in scores.values())

        return fmean(map(rank, self.comparisons))

    @cached_property
    def significance(self) -> Significance | None:
        """Indexed like `averages`."""
        if not (self.averages and all(comparison.significance for comparison in self.comparisons)):
            return None
        places = [[c.ranked.index(self.systems[name][c]) for name in self.averages] for c in self.comparisons]
        return average([(c.significance["micro"], own) for c, own in zip(self.comparisons, places, strict=True)])

    @cached_property
    def differences(self) -> list[str]:
        """Sentences on the systems that were not set up alike on all corpora."""
        sentences = []
        for name, rows in self.systems.items():
            setups = grouped(rows.items(), lambda pair: _setup(*pair))
            if len(setups) > 1:
                where = (f"{setup} on {', '.join(c.corpus_title for c, _ in own)}" for setup, own in setups.items())
                sentences.append(f"{name} differs between the corpora: {'; '.join(where)}.")
        return sentences


def _setup(comparison: Comparison, row: Row) -> str:
    return ", ".join([comparison.labels[row], f"recipe {row.record.recipe}", *row.record.changes])


def find_overalls(comparisons: Sequence[Comparison]) -> list[Overall]:
    by_amount = grouped(comparisons, lambda comparison: comparison.amount)
    return [Overall(amount, group) for amount, group in by_amount.items() if len(group) > 1]


def overall_verdict(overall: Overall) -> str:
    """It needs an averaged system."""
    comparisons, names, tested = overall.comparisons, list(overall.averages), overall.significance
    where = ", ".join(filter(None, [f"Averaged over {len(comparisons)} corpora", overall.amount.in_words]))
    top = 100 * overall.averages[names[0]]
    if len(names) == 1:
        spread = f" (95% interval {interval(tested.estimates[0])})" if tested else ""
        sentences = [f"{where}, {names[0]} has a micro-F1 of {top:.2f}{spread}."]
    else:
        first, second = (overall.systems[name] for name in names[:2])
        ahead = sum(first[c].score("micro").mean > second[c].score("micro").mean for c in comparisons)
        sentences = [
            f"{where}, {names[0]} has the highest micro-F1, {top:.2f}, which is "
            f"{top - 100 * overall.averages[names[1]]:.2f} points above {names[1]}. It is ahead on {ahead} of them."
        ]
        if tested:
            lead = tested.between(0, 1)
            sentences.append(
                f"On these corpora that lead {'is beyond noise' if lead.is_significant else 'could be noise'} "
                f"(95% interval {interval(lead.estimate)}; Holm-corrected p {p_with_sign(lead.holm_p_value)})."
            )
    if left_out := [name for name in overall.systems if name not in names]:
        sentences.append(f"Not averaged, for lack of comparable runs on every corpus: {', '.join(left_out)}.")
    missing = [run for c in comparisons for runs in [c.absent, *(row.missing for row in c.rows)] for run in runs]
    sentences += [*gaps.in_full(missing, with_corpus=True), *overall.differences]
    sentences += dict.fromkeys(caveat for c in comparisons if c.significance for caveat in seed_caveat(c))
    warnings = grouped(((warning, c.corpus_title) for c in comparisons for warning in warnings_of(c)), lambda w: w[0])
    sentences += [f"Warning ({', '.join(title for _, title in on)}): {warning}" for warning, on in warnings.items()]
    return " ".join(sentences)


def describe_overall(overall: Overall) -> list[dict[str, Any]]:
    """For `report --json`: the averaged systems, the best first."""
    names, tested, amount = list(overall.averages), overall.significance, overall.amount
    return [
        {
            "system": next(iter(overall.systems[name].values())).system,
            "label": name,
            "budget": amount.budget,
            "subsets": amount.subsets if amount.budget else None,
            "size": amount.size,
            "f1": overall.averages[name],
            "low": tested.estimates[at].low if tested else None,
            "high": tested.estimates[at].high if tested else None,
            "mean_rank": overall.mean_rank(name),
            "beats": [names[other] for other in tested.beaten_by(at)] if tested else [],
        }
        for at, name in enumerate(names)
    ]
