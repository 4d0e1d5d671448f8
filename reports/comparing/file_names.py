"""Keeping the names of table and figure files from one report to the next, since papers include them by name."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")
Ids = tuple[str, str]  # recognise a holder in the next report: exactly, or else after its data was corrected


@dataclass(frozen=True)
class Wish:
    """What a test set or a row brings to the naming."""

    ids: Ids
    names: list[str]  # that it could have, the best first; the last must be its own


@dataclass
class FileNames:
    given: dict[str, dict[str, Ids]] = field(default_factory=dict)  # pattern, then name, to its holder's ids
    earlier_tables: Collection[str] = ()  # of a report that remembered no names

    def assign(self, pattern: str, wishes: Mapping[T, Wish]) -> dict[T, str]:
        """Gives each a name of its own. `pattern` is the name of one of its tables, with {} for that name."""
        given = self.given.setdefault(pattern, {})
        assigned: dict[T, str] = {}

        def offer(holder: T, names: list[str]) -> None:
            if holder not in assigned and (free := [name for name in names if name not in assigned.values()]):
                assigned[holder] = free[0]

        for level in range(2):
            for holder, wish in wishes.items():
                offer(holder, [name for name, ids in given.items() if ids[level] == wish.ids[level]])
        for holder, wish in wishes.items():
            earlier = [name for name in wish.names if pattern.replace("{}", name) in self.earlier_tables]
            offer(holder, earlier)
        for holder, wish in wishes.items():
            offer(holder, wish.names)
        given.update({name: wishes[holder].ids for holder, name in assigned.items()})
        return assigned
