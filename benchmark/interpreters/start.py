"""The script that the other Python runs. It has none of our dependencies, so it gets the parts that need none."""

import importlib
import importlib.util
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

ROOT = Path(__file__).parents[2]
MODULES = "backend documents errors files finding hashing libraries system tags corpora.entity_types metrics.reach"


def load_package(name: str) -> Any:
    """By its folder. The one above may be our site-packages, which must stay off this Python's path."""
    spec = importlib.util.spec_from_file_location(name, ROOT / name / "__init__.py")
    assert spec
    sys.modules[name] = importlib.util.module_from_spec(spec)
    return sys.modules[name]


def load_light_harness(public: "list[str]") -> None:
    def missing(name: str) -> None:
        if name in public:
            raise ImportError(f"benchmark.{name} cannot be used under --env")
        raise AttributeError(name)

    package = load_package("benchmark")
    modules: list[ModuleType] = [importlib.import_module(f"benchmark.{name}") for name in MODULES.split()]
    with suppress(ImportError):  # it needs NumPy
        modules.append(importlib.import_module("benchmark.metrics.spans"))
    found = {name: vars(module)[name] for module in modules for name in public if name in vars(module)}
    vars(package).update(found, __all__=list(found), __getattr__=missing)
    systems = load_package("systems")
    systems.__spec__.loader.exec_module(systems)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(1)
    sys.path[:] = [folder for folder in sys.path if Path(folder).resolve() != Path(__file__).resolve().parent]
    load_light_harness(sys.argv.pop().split(","))
    importlib.import_module("benchmark.interpreters.remote").serve()
