"""The data of the document viewer, as JSON that is safe inside a script element."""

from collections.abc import Callable

from jinja2.utils import htmlsafe_json_dumps

from benchmark.hashing import hash_value
from benchmark.lists import grouped
from benchmark.metrics.mistakes import KINDS, Tested, match_spans
from benchmark.store.predictions import FinishedRun
from benchmark.store.stored import StoredRun
from reports.comparing.comparisons import TestSet

Types = dict[str, int]  # each to its number


def views_of(test_set: TestSet) -> list[dict[str, str]]:
    """For each fold, the texts once, and each row's spans from its first seed."""
    runs = [
        (
            fold,
            comparison.labels[row] + ("" if row.amount.is_whole else f", {row.amount.in_short}"),
            min(found, key=_seed),
        )
        for comparison in test_set.comparisons
        for row in sorted(comparison.rows, key=lambda row: -row.score("micro").mean)
        for fold, found in row.by_fold.items()
    ]
    views = []
    for fold, entries in sorted(grouped(runs, lambda entry: entry[0]).items()):
        names = sorted({name for _, _, run in entries for name in run.record.identity.types})
        types = {name: index for index, name in enumerate(names)}
        documents = _each_document(
            min((run for _, _, run in entries), key=lambda run: run.record.finished), _gold, types
        )
        # Joined as text, so that the spans of an unchanged run are neither parsed nor written again.
        systems = ",".join(
            f'{{"name":{_json(label)},"seed":{_seed(run)},"spans":{_each_document(run, _marks, types)}}}'
            for _, label, run in entries
        )
        title = test_set.title + (f", fold {fold}" if len(test_set.corpus.permutations) > 1 else "")
        views.append(
            {"title": title, "data": f'{{"types":{_json(names)},"documents":{documents},"systems":[{systems}]}}'}
        )
    return views


def _each_document(run: FinishedRun, shown: Callable[[Tested, Types], object], types: Types) -> str:
    assert isinstance(run, StoredRun)
    kind = f"viewer{shown.__name__}-{hash_value(types)[:8]}"
    return run.cache.get(run.digest, kind, lambda: _json([shown(document, types) for document in run.tested()]))


def _json(value: object) -> str:
    return str(htmlsafe_json_dumps(value, separators=(",", ":"), ensure_ascii=False))


def _seed(run: FinishedRun) -> int:
    return run.record.identity.seed


def _gold(document: Tested, types: Types) -> object:
    return {"id": document.id, "text": document.text, "gold": [[s.start, s.end, types[s.type]] for s in document.gold]}


def _marks(document: Tested, types: Types) -> object:
    """Start, end, type, kind and the gold type of each predicted or missed span."""
    return [
        [span.start, span.end, types[span.type], KINDS.index(match.kind), types[(match.gold or span).type]]
        for match in match_spans(document.gold, document.predicted)
        if (span := match.predicted or match.gold)
    ]
