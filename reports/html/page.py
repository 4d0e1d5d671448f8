"""Filling the page's template. Everything that it shows is escaped there."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jinja2

from benchmark.metrics.mistakes import KINDS, Tested, match_spans
from benchmark.store.predictions import Result
from reports.comparing.comparisons import TestSet
from reports.comparing.rows import grouped
from reports.figures.drawing import Picture
from reports.tables.table import Table


@dataclass(frozen=True)
class Section:
    title: str
    shown: Sequence[Table | Picture]
    details: Sequence[Table] = ()  # folded away, or only linked to


def render_page(verdicts: Sequence[str], sections: Sequence[Section], test_sets: Sequence[TestSet]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("reports.html", ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.tests["picture"] = lambda item: isinstance(item, Picture)
    views = (view for test_set in test_sets for view in _views(test_set))
    return environment.get_template("page.html").render(verdicts=verdicts, sections=sections, views=views, kinds=KINDS)


def _views(test_set: TestSet) -> list[dict[str, Any]]:
    """For each fold, the texts once, and each row's spans from its first seed."""
    runs = [
        (fold, comparison.labels[row] + ("" if row.budget is None else f", t={row.budget}"), min(found, key=_seed))
        for comparison in test_set.comparisons
        for row in sorted(comparison.rows, key=lambda row: -row.score("micro").mean)
        for fold, found in row.by_fold.items()
    ]
    views = []
    for fold, entries in sorted(grouped(runs, lambda entry: entry[0]).items()):
        names = sorted({name for _, _, run in entries for name in run.record.identity.types})
        types = {name: index for index, name in enumerate(names)}
        documents = [
            {"id": d.id, "text": d.text, "gold": [[s.start, s.end, types[s.type]] for s in d.gold]}
            for d in entries[0][2].tested()
        ]
        systems = [
            {"name": label, "seed": _seed(run), "spans": [_marks(document, types) for document in run.tested()]}
            for _, label, run in entries
        ]
        title = test_set.title + (f", fold {fold}" if len(test_set.corpus.permutations) > 1 else "")
        views.append({"title": title, "data": {"types": names, "documents": documents, "systems": systems}})
    return views


def _seed(run: Result) -> int:
    return run.record.identity.seed


def _marks(document: Tested, types: dict[str, int]) -> list[list[int]]:
    """Start, end, type, kind and the gold type of each predicted or missed span."""
    return [
        [span.start, span.end, types[span.type], KINDS.index(match.kind), types[(match.gold or span).type]]
        for match in match_spans(document.gold, document.predicted)
        if (span := match.predicted or match.gold)
    ]
