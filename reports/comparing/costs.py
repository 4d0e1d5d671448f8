"""What a row's system costs to use, as the mean of the runs that measured it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from benchmark.store.record import Record, Serving
from benchmark.wording import file_size, rounded
from reports.comparing.rows import Row

SHARED = "Timed while other workers shared the device, so it is faster alone"


@dataclass(frozen=True)
class ServingCost:
    p50_ms: float
    p95_ms: float
    documents_per_second: float
    model_bytes: float | None
    memory_bytes: float | None
    gpu_bytes: float | None
    cost_per_1000: float | None
    shared_device: bool

    @property
    def star(self) -> str:
        """What follows a time in a table, to point to the note `SHARED`."""
        return "*" if self.shared_device else ""

    def in_words(self) -> str:
        """It follows "takes"."""
        batches = f"{rounded(self.documents_per_second)} a second in batches"
        parts = [f"{rounded(self.p50_ms)} ms a document (p95 {rounded(self.p95_ms)}; {batches})"]
        if self.model_bytes:
            parts.append(f"{file_size(self.model_bytes)} for its model")
        if self.cost_per_1000:
            parts[-1] += ","
            parts.append(f"costs {rounded(self.cost_per_1000)} for 1,000 documents")
        return " and ".join(parts) + ("; timed on a shared device" if self.shared_device else "")


def serving_cost(records: Sequence[Record]) -> ServingCost | None:
    """If some of the runs had their device to themselves, only those count."""
    measured = [(record.serving, record.price_per_hour) for record in records if record.serving]
    measured = [(serving, price) for serving, price in measured if not serving.is_shared] or measured
    if not measured:
        return None

    def mean(measure: Callable[[Serving], float | None]) -> float | None:
        return _mean([measure(serving) for serving, _ in measured])

    return ServingCost(
        p50_ms=fmean(serving.latency_ms(50) for serving, _ in measured),
        p95_ms=fmean(serving.latency_ms(95) for serving, _ in measured),
        documents_per_second=1 / fmean(serving.batched for serving, _ in measured),
        model_bytes=mean(lambda serving: serving.model_bytes),
        memory_bytes=mean(lambda serving: serving.memory_bytes),
        gpu_bytes=mean(lambda serving: serving.gpu_bytes),
        cost_per_1000=_mean([serving.cost_per_1000(price) for serving, price in measured]),
        shared_device=measured[0][0].is_shared,
    )


def serving_costs(rows: Sequence[Row]) -> dict[Row, ServingCost]:
    """Of the rows that have one."""
    return {row: cost for row in rows if (cost := serving_cost([run.record for run in row.runs]))}


def frontier(costs: Mapping[Row, float]) -> list[Row]:
    """From the cheapest, the rows that score higher than every cheaper one."""
    found: list[Row] = []
    for row in sorted(costs, key=lambda row: (costs[row], -row.score("micro").mean)):
        if not found or row.score("micro").mean > found[-1].score("micro").mean:
            found.append(row)
    return found


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
