"""A system that is made of other systems, which its options name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from benchmark.documents import EntityType
from benchmark.errors import InputError
from benchmark.lists import as_list
from benchmark.registry import Plugin, find_system
from benchmark.store.models import Loading, load_system, save_model
from benchmark.system import Saves, System


@dataclass(frozen=True)
class Member:
    plugin: Plugin
    create: Callable[[], System]  # gives a new, unfitted system

    @property
    def name(self) -> str:
        return self.plugin.label

    def save(self, system: System, types: Sequence[EntityType], folder: Path) -> None:
        """As a kept model of its own, in a new folder."""
        if not isinstance(system, Saves):
            raise InputError(f"{self.name} has no save and load")
        save_model(system, self.plugin, types, folder)


class Composite(System):
    """In a run, its members have the experiment's settings, and stored work stands in for a voter or a teacher."""

    recipe = "paper"
    loading: Loading | None = None  # what the user asked of a kept model, which goes for its members

    @cached_property
    def members(self) -> Mapping[str, Sequence[Member]]:
        """For each of `member_options`."""
        plugins = {name: map(find_system, as_list(getattr(self.options, name))) for name in self.member_options}
        return {
            name: [Member(plugin, partial(plugin.create, {}, self.recipe)) for plugin in named]
            for name, named in plugins.items()
        }

    def load_member(self, folder: Path) -> System:
        return load_system(folder, self.loading or Loading(self.device), is_member=True)[0]
