"""Which tables and figures a report has, and in what order. A new one goes into a list here."""

from collections.abc import Sequence

from reports.comparing.comparisons import Comparison, TestSet
from reports.comparing.curves import learning_curves
from reports.comparing.overall import Overall
from reports.figures.picture import Picture
from reports.tables import corpus, costs, errors, pipeline, protocols, scores, serving, validation
from reports.tables.overall import overall_table
from reports.tables.table import Table

Items = Sequence[Table | Picture | None]  # None stands for one that does not apply


def across_corpora(overall: Overall) -> Items:
    from reports.figures.overall import overall_chart

    return [overall_table(overall), overall_chart(overall)]


def across_budgets(test_set: TestSet) -> Items:
    from reports.figures import charts  # late, so that a report with nothing to draw does not wait for matplotlib

    items: list[Table | Picture] = []
    for series in learning_curves(test_set):
        items += [protocols.budget_table(test_set, series), charts.learning_curve_chart(test_set, series)]
    return items


def of_comparison(comparison: Comparison) -> Items:
    from reports.figures import charts
    from reports.figures.serving import serving_chart

    return [
        scores.comparison_table(comparison),
        serving.serving_table(comparison),
        serving_chart(comparison),
        charts.per_type_chart(comparison),
        charts.cost_chart(comparison),
        charts.validation_chart(comparison),
        validation.validation_table(comparison),
        charts.forgetting_chart(comparison),
        protocols.forgetting_table(comparison),
        scores.significance_table(comparison),
        protocols.tuning_table(comparison),
        scores.per_type_table(comparison),
        errors.errors_table(comparison),
        errors.recall_table(comparison),
        pipeline.detection_table(comparison),
        pipeline.typing_table(comparison),
        costs.effort_table(comparison),
        costs.time_table(comparison),
        costs.cost_table(comparison),
        costs.server_table(comparison),
    ]


def of_each_row(comparison: Comparison) -> Items:
    """These are folded away, or only linked to."""
    return [*scores.per_type_details(comparison), *errors.confusion_tables(comparison)]


def of_corpus(test_set: TestSet) -> Items:
    return corpus.corpus_tables(test_set)
