"""The hook for a protocol that follows a system while it trains."""

from collections.abc import Sequence
from typing import Protocol

from benchmark.documents import Document
from benchmark.system import System


class Probe(Protocol):
    """It is measured before the first step and at each validation, and the values go into the run's history."""

    @property
    def hash(self) -> str:
        """Of what it measures on. It becomes part of the run's key."""

    @property
    def validation(self) -> Sequence[Document]:
        """What to follow the NER score on, if the run has no validation documents of its own."""

    def measure(self, system: System) -> dict[str, float]: ...
