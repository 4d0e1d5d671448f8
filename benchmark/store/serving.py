"""What it costs to use a trained system."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field


class Serving(BaseModel):
    """Measured warm. Times are seconds, and what is None could not be measured."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    latencies: list[float] = Field(min_length=1)  # of each document of the sample, given alone
    batched: float = Field(gt=0)  # for a document, when all test documents are given at once
    machine_time: float  # the part of that which no server bills for
    server_cost: float = 0  # for a document
    model_bytes: int | None = None
    memory_bytes: int | None = None  # the peak while it predicts, above what the harness held
    gpu_bytes: int | None = None
    is_shared: bool = False  # other workers had a part of its device

    def latency_ms(self, percentile: int) -> float:
        return 1000 * float(np.percentile(self.latencies, percentile))

    @property
    def documents_per_second(self) -> float:
        return 1 / self.batched

    def cost_per_1000(self, price_per_hour: float | None) -> float | None:
        """In batches. None if nothing has a price."""
        return 1000 * (self.server_cost + self.machine_time * (price_per_hour or 0) / 3600) or None

    @classmethod
    def of_all(cls, parts: Sequence[Self]) -> Self:
        """Of systems that each read every document, one after the other."""

        def total(name: str) -> float | None:
            known = [value for part in parts if (value := getattr(part, name)) is not None]
            return sum(known) if known else None

        totals = {name: total(name) for name in cls.model_fields.keys() - {"latencies", "is_shared"}}
        latencies = [sum(times) for times in zip(*(part.latencies for part in parts), strict=False)]
        return cls.model_validate(totals | {"latencies": latencies, "is_shared": any(p.is_shared for p in parts)})
