"""Filling the page's templates. Everything that they show is escaped there."""

import functools
from collections.abc import Sequence

import jinja2

from benchmark.metrics.mistakes import KINDS
from reports.comparing.comparisons import TestSet
from reports.html.viewer import views_of
from reports.tables.table import Table


def render_page(verdicts: Sequence[str], sections: Sequence[object], test_sets: Sequence[TestSet]) -> str:
    views = [view for test_set in test_sets for view in views_of(test_set)]
    return _template("page.html").render(verdicts=verdicts, sections=sections, views=views, kinds=KINDS)


def table_html(table: Table) -> str:
    return _template("table.html").render(item=table)


@functools.cache
def _template(name: str) -> jinja2.Template:
    loader = jinja2.PackageLoader("reports.html", "")
    return jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined).get_template(name)
