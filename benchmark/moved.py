"""Keeping a moved module importable under the name that it was released with."""

import importlib
import sys
from collections.abc import Mapping
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType


def keep_importable(moves: Mapping[str, str]) -> None:
    """`moves` maps an old module's name to the modules that now hold its names, with spaces between them."""
    sys.meta_path.append(_OldNames(moves))


class _OldNames(MetaPathFinder, Loader):
    def __init__(self, moves: Mapping[str, str]) -> None:
        self.moves = moves

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.moves:
            return None
        return ModuleSpec(name, self, is_package=any(other.startswith(f"{name}.") for other in self.moves))

    def exec_module(self, module: ModuleType) -> None:
        for new_name in self.moves[module.__name__].split():
            found = vars(importlib.import_module(new_name))
            vars(module).update({name: value for name, value in found.items() if not name.startswith("_")})
