"""What a run costs in steps, labels, time, tokens and memory, and what its system costs to use."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from benchmark.store.record import Record
from benchmark.wording import rounded
from reports.comparing.comparisons import Comparison
from reports.comparing.costs import SHARED, ServingCost, serving_costs
from reports.comparing.notes import hardware_note, how_it_was_made, span_of
from reports.comparing.rows import Row
from reports.tables.table import Cell, Table, system_cell

Columns = Mapping[str, tuple[Callable[[Record], float], str]]  # heading to measure and number format

LATENCY, MONEY = "p50 (ms)", "Cost of 1,000"
_COLUMNS: dict[str, Callable[[ServingCost], float | None]] = {
    LATENCY: lambda cost: cost.p50_ms,
    "p95 (ms)": lambda cost: cost.p95_ms,
    "Documents a second": lambda cost: cost.documents_per_second,
    "Model (MB)": lambda cost: cost.model_bytes and cost.model_bytes / 1e6,
    "Memory (MB)": lambda cost: cost.memory_bytes and cost.memory_bytes / 1e6,
    "GPU (MB)": lambda cost: cost.gpu_bytes and cost.gpu_bytes / 1e6,
    MONEY: lambda cost: cost.cost_per_1000,
}
_TIMED = (LATENCY, "p95 (ms)", "Documents a second")


def effort_table(comparison: Comparison) -> Table | None:
    columns: Columns = {
        "Steps": (lambda record: _count(record, "train", "steps"), ",.0f"),
        "Training labels": (lambda record: sum(record.sizes["train"].mentions.values()), ",.0f"),
        "Validation labels": (lambda record: record.validation_mentions_used(), ",.0f"),
        "Trials": (lambda record: len(record.trials), ",.0f"),
        "Settings": (_settings, ",.0f"),
        "Losing steps": (lambda record: sum(trial.steps for trial in record.losing_trials), ",.0f"),
        "Losing (s)": (lambda record: sum(trial.seconds for trial in record.losing_trials), ",.1f"),
    }
    return _table(comparison, "effort", f"Mean effort behind a run on {comparison.title}.", columns, [])


def time_table(comparison: Comparison) -> Table | None:
    columns: Columns = {
        "Epoch (s)": (_epoch_seconds, ",.1f"),
        "Training (s)": (lambda record: record.train_seconds, ",.1f"),
        "Prediction (s)": (lambda record: record.predict_seconds, ",.1f"),
    }
    notes = [
        hardware_note(comparison.rows),
        *(
            f"{label}: {fmean(sum(t.seconds for t in run.record.trials) for run in row.runs):,.0f} s with all trials."
            for row, label in comparison.labels.items()
            if row.record.trials
        ),
    ]
    return _table(comparison, "time", f"Mean time of a run on {comparison.title}.", columns, notes)


def cost_table(comparison: Comparison) -> Table | None:
    columns: dict[str, tuple[Callable[[Record], float], str]] = {
        "Tokens trained": (lambda record: _count(record, "train", "tokens"), ",.0f"),
        "Tokens predicted": (lambda record: _count(record, "predict", "tokens"), ",.0f"),
        "Tokens a word": (lambda record: _count(record, "predict", "tokens") / record.sizes["test"].words, ",.1f"),
        "Padding": (_padding, ".1%"),
        "Memory (GB)": (lambda record: record.peak_memory.get("main", 0) / 1e9, ",.2f"),
    }
    if any("gpu" in run.record.peak_memory for row in comparison.rows for run in row.runs):
        columns["GPU (GB)"] = (lambda record: record.peak_memory.get("gpu", 0) / 1e9, ",.1f")
    notes = []
    records = {label: [run.record for run in row.runs] for row, label in comparison.labels.items()}
    if whole := [
        label for label, of in records.items() if any(r.peak_memory and "harness" not in r.peak_memory for r in of)
    ]:
        notes.append(f"The memory of {', '.join(whole)} is that of the whole process.")
    return _table(comparison, "cost", f"Mean cost of a run on {comparison.title}.", columns, notes)


def server_table(comparison: Comparison) -> Table | None:
    if not any(
        run.record.served_in_all(name) for row in comparison.rows for run in row.runs for name in ("requests", "cost")
    ):
        return None
    columns: Columns = {
        "Requests": (lambda record: _count(record, "predict", "requests"), ",.0f"),
        "Tokens in": (lambda record: _count(record, "predict", "tokens_in"), ",.0f"),
        "Tokens out": (lambda record: _count(record, "predict", "tokens_out"), ",.0f"),
        "Latency (s)": (lambda r: _count(r, "predict", "latency") / (_count(r, "predict", "requests") or 1), ",.2f"),
        "Cost": (lambda record: _count(record, "predict", "cost"), ",.4f"),
        "Cost in all": (lambda record: record.served_in_all("cost"), ",.4f"),
    }
    notes = ["An answer from the cache counts as it first did. Costs are at the prices that the run was given."]
    return _table(comparison, "server", f"Mean use of a server by a run on {comparison.title}.", columns, notes)


def _table(comparison: Comparison, name: str, caption: str, columns: Columns, notes: Sequence[str]) -> Table | None:
    rows: list[list[Cell | str]] = []
    for row in comparison.rows:
        means = [(fmean(measure(run.record) for run in row.runs), style) for measure, style in columns.values()]
        rows.append([system_cell(comparison, row), *(format(mean, style) if mean else "–" for mean, style in means)])
    if all(row.record.is_outside for row in comparison.rows) and {cell for row in rows for cell in row[1:]} == {"–"}:
        return None
    header, method = ["System", *columns], how_it_was_made(comparison.labels)
    return Table(f"{comparison.stem}-{name}", caption, header, rows, notes, method=method).without_dashes()


def _count(record: Record, phase: str, name: str) -> float:
    return record.counters.get(phase, {}).get(name, 0)


def _settings(record: Record) -> float:
    return 0 if record.is_outside else max(len(record.trials), 1) * max(_count(record, "validation", "settings"), 1)


def _padding(record: Record) -> float:
    padding, tokens = (
        _count(record, "train", name) + _count(record, "predict", name) for name in ("padding", "tokens")
    )
    return padding / (tokens or 1)


def _epoch_seconds(record: Record) -> float:
    return sum(value for point in record.history for name, value in point.items() if name.endswith("epoch_seconds"))


def serving_columns(rows: Sequence[Row], headings: Sequence[str]) -> dict[str, dict[Row, Cell]]:
    """Without those that no row has a value for."""
    costs, columns = serving_costs(rows), {}
    for heading in headings:
        cells = {
            row: Cell(rounded(value) + (cost.star if heading in _TIMED else ""))
            for row, cost in costs.items()
            if (value := _COLUMNS[heading](cost))
        }
        if cells:
            columns[heading] = {row: cells.get(row, Cell("–")) for row in rows}
    return columns


def timing_caveats(rows: Sequence[Row]) -> list[str]:
    costs = serving_costs(rows)
    notes = [hardware_note(costs)] if len({run.record.hardware for row in costs for run in row.runs} - {""}) > 1 else []
    return [*notes, f"* {SHARED}."] if any(cost.shared_device for cost in costs.values()) else notes


def serving_method(rows: Sequence[Row]) -> list[str]:
    if not (costs := serving_costs(rows)):
        return []
    samples = (len(run.record.serving.latencies) for row in rows for run in row.runs if run.record.serving)
    notes = [f"Latency is over {span_of(samples)} fixed test documents a run.", hardware_note(costs)]
    if any(cost.cost_per_1000 for cost in costs.values()):
        prices = sorted({price for row in costs for run in row.runs if (price := run.record.price_per_hour)})
        machine = f", or the machine at {' and '.join(f'{price:g}' for price in prices)} an hour" if prices else ""
        notes.append(f"Cost is for 1,000 documents in batches: a server's tokens{machine}.")
    return notes


def serving_table(comparison: Comparison) -> Table | None:
    if not (columns := serving_columns(comparison.rows, list(_COLUMNS))):
        return None
    rows: list[list[Cell | str]] = [
        [system_cell(comparison, row), *(cells[row] for cells in columns.values())] for row in comparison.rows
    ]
    caption, notes = f"What each system costs to use on {comparison.title}.", timing_caveats(comparison.rows)
    header, method = ["System", *columns], serving_method(comparison.rows)
    return Table(f"{comparison.stem}-serving", caption, header, rows, notes, method=method)
