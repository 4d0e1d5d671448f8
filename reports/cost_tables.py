"""What a run costs: time (the Split-NER paper's table 3), tokens and memory."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from benchmark.runs.record import Record
from reports.boards import Contest
from reports.provenance import hardware_note, how_it_was_made
from reports.table import Table

Columns = Mapping[str, tuple[Callable[[Record], float], str]]  # heading to measure and number format


def time_table(contest: Contest) -> Table | None:
    columns: Columns = {
        "Epoch (s)": (_epoch_seconds, ",.1f"),
        "Training (s)": (lambda record: record.train_seconds, ",.1f"),
        "Prediction (s)": (lambda record: record.predict_seconds, ",.1f"),
    }
    notes = [
        hardware_note(contest.rows),
        "Training includes loading the model and validating; an epoch does not, and sums a pipeline's models.",
        *(
            f"{label}: {fmean(sum(t.seconds for t in run.record.trials) for run in row.runs):,.0f} s with all trials."
            for row, label in contest.labels.items()
            if row.record.trials
        ),
    ]
    return _table(contest, "time", f"Mean time of a run on {contest.title}.", columns, notes)


def cost_table(contest: Contest) -> Table | None:
    columns: dict[str, tuple[Callable[[Record], float], str]] = {
        "Tokens trained": (lambda record: _count(record, "train", "tokens"), ",.0f"),
        "Tokens predicted": (lambda record: _count(record, "predict", "tokens"), ",.0f"),
        "Tokens a word": (lambda record: _count(record, "predict", "tokens") / record.sizes["test"].words, ",.1f"),
        "Padding": (_padding, ".1%"),
        "Memory (GB)": (lambda record: record.peak_memory.get("main", 0) / 1e9, ",.1f"),
    }
    if any("gpu" in run.record.peak_memory for row in contest.rows for run in row.runs):
        columns["GPU (GB)"] = (lambda record: record.peak_memory.get("gpu", 0) / 1e9, ",.1f")
    notes = [
        "Tokens are those that the model computed, with questions, overlap and padding, and without validation.",
        "Tokens a word are those of prediction. Memory is the peak of the whole process.",
    ]
    return _table(contest, "cost", f"Mean cost of a run on {contest.title}.", columns, notes)


def _table(contest: Contest, name: str, caption: str, columns: Columns, notes: Sequence[str]) -> Table | None:
    if all(row.record.is_outside for row in contest.rows):
        return None
    rows = []
    for row, label in contest.labels.items():
        means = [(fmean(measure(run.record) for run in row.runs), style) for measure, style in columns.values()]
        rows.append([label, *(format(mean, style) if mean else "–" for mean, style in means)])
    notes = [*notes, *how_it_was_made(contest.labels)]
    return Table(f"{contest.stem}-{name}", caption, ["System", *columns], rows, notes)


def _count(record: Record, phase: str, name: str) -> int:
    return record.counters.get(phase, {}).get(name, 0)


def _padding(record: Record) -> float:
    padding, tokens = (
        _count(record, "train", name) + _count(record, "predict", name) for name in ("padding", "tokens")
    )
    return padding / (tokens or 1)


def _epoch_seconds(record: Record) -> float:
    return sum(value for point in record.history for name, value in point.items() if name.endswith("epoch_seconds"))
