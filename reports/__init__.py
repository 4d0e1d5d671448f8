"""Tables and figures, computed from a results folder alone. What this module exports is public."""

import importlib
from typing import TYPE_CHECKING, Any

from benchmark.moved import keep_importable

if TYPE_CHECKING:
    from reports.auditing import audit
    from reports.recommendation import Recommendation
    from reports.recommending import recommend
    from reports.shipping import ship
    from reports.write import Report, write_report

__all__ = ["Recommendation", "Report", "audit", "recommend", "ship", "write_report"]
_MODULES = {"Recommendation": "recommendation", "audit": "auditing", "recommend": "recommending", "ship": "shipping"}

keep_importable(
    {
        "reports.boards": "reports.comparing.comparisons",
        "reports.corpus_tables": "reports.tables.corpus",
        "reports.cost_tables": "reports.tables.costs",
        "reports.curves": "reports.comparing.curves",
        "reports.drawing": "reports.figures.drawing",
        "reports.error_tables": "reports.tables.errors",
        "reports.labels": "reports.comparing.labels",
        "reports.listings": "reports.console.listings",
        "reports.outside": "reports.console.imported",
        "reports.pipeline_tables": "reports.tables.pipeline",
        "reports.protocol_tables": "reports.tables.protocols",
        "reports.provenance": "reports.comparing.notes",
        "reports.published": "reports.comparing.published",
        "reports.rows": "reports.comparing.rows",
        "reports.score_tables": "reports.tables.scores",
        "reports.scores_csv": "reports.tables.scores_csv",
        "reports.table": "reports.tables.table",
        "reports.terminal": "reports.console.progress",
        "reports.validation": "reports.tables.validation",
        "reports.verdict": "reports.comparing.verdict",
    }
)


def __getattr__(name: str) -> Any:
    # Late, so that commands which only print do not wait for what reports need.
    if name not in __all__:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"reports.{_MODULES.get(name, 'write')}"), name)
