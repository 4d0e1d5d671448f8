"""What `score` prints about prediction files."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from benchmark.store.predictions import Result
from reports.comparing.comparisons import Comparison, group_by_test_set
from reports.comparing.verdict import verdict
from reports.console.listings import scores_listing
from reports.tables import errors as error_tables
from reports.tables import scores as score_tables


def _comparison(results: Sequence[Result]) -> Comparison:
    return group_by_test_set(results)[0].comparisons[0]


def outside_as_text(results: Sequence[Result]) -> str:
    comparison = _comparison(results)
    tables = [error_tables.errors_table(comparison), error_tables.recall_table(comparison)]
    tables += (
        error_tables.confusion_tables(comparison) if len(results) == 1 else [score_tables.comparison_table(comparison)]
    )
    parts = [scores_listing({result.record.name: result.scores for result in results}), *(t.plain() for t in tables)]
    return "\n".join([*parts, verdict(comparison)] if len(results) > 1 else parts)


def outside_as_json(results: Sequence[Result]) -> dict[str, Any]:
    described = {r.record.name: asdict(r.scores) | {"errors": asdict(r.analysis)} for r in results}
    if len(results) > 1:
        comparison = _comparison(results)
        names = [row.record.name for row in comparison.ranked]
        for metric, tested in comparison.significance.items():
            for index, name in enumerate(names):
                estimate = tested.estimates[index]
                tests = {other: tested.between(index, at) for at, other in enumerate(names) if at != index}
                described[name][metric] |= {
                    "interval": [estimate.low, estimate.high],
                    "holm_p": {other: test.holm_p_value for other, test in tests.items()},
                }
    return described
