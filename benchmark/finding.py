"""One line of what `check` and `doctor` report."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["passed", "failed", "skipped"]
    detail: str = ""  # for a failure, what to fix
    advice: str = ""  # what to do about it, where that is told apart from what was found
