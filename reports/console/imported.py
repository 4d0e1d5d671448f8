"""What `score` prints about prediction files."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from benchmark.store.predictions import FinishedRun
from reports.comparing.comparisons import Comparison, group_by_test_set
from reports.comparing.verdict import verdict
from reports.console.listings import scores_listing
from reports.tables import errors, scores


def _comparison(runs: Sequence[FinishedRun]) -> Comparison:
    return group_by_test_set(runs)[0].comparisons[0]


def imported_as_text(runs: Sequence[FinishedRun]) -> str:
    comparison = _comparison(runs)
    tables = [errors.errors_table(comparison), errors.recall_table(comparison)]
    tables += errors.confusion_tables(comparison) if len(runs) == 1 else [scores.comparison_table(comparison)]
    parts = [scores_listing({run.record.name: run.scores for run in runs}), *(t.plain() for t in tables)]
    return "\n".join([*parts, verdict(comparison)] if len(runs) > 1 else parts)


def imported_as_json(runs: Sequence[FinishedRun]) -> dict[str, Any]:
    described = {r.record.name: asdict(r.scores) | {"errors": asdict(r.analysis)} for r in runs}
    if len(runs) > 1:
        comparison = _comparison(runs)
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
