"""Finding a system by name, importing only the one asked for."""

import functools
import importlib.util
import pkgutil
import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from benchmark.errors import InputError, first_line, unknown
from benchmark.hashing import hash_file
from benchmark.options import option_defaults, option_fields, resolve_options
from benchmark.system import System

BUILT_IN = {
    "tagger": "systems.taggers.tagger:Tagger",
    "bert": "systems.taggers.tagger:Bert",
    "roberta": "systems.taggers.tagger:Roberta",
    "secbert": "systems.taggers.tagger:SecBert",
    "longformer": "systems.taggers.tagger:Longformer",
    "msqa": "systems.qa.msqa:MultiSpanQA",
    "msqa-plus": "systems.qa.msqa_plus:MultiSpanQAPlus",
    "msqa-distilled": "systems.taggers.distilled:DistilledQA",
    "ssqa": "systems.qa.ssqa:SingleSpanQA",
    "tagqa": "systems.qa.tagqa:TagQA",
    "countqa": "systems.qa.countqa:CountQA",
    "genqa": "systems.generative.genqa:GenerativeQA",
    "splitner": "systems.splitner:SplitNer",
    "splitner-nocharpattern": "systems.splitner:SplitNerWithoutFeatures",
    "splitner-seqtag": "systems.splitner:SplitNerSeqTag",
    "single-seqtag": "systems.splitner:SingleSeqTag",
    "single-qa": "systems.splitner:SingleQA",
    "pretrained": "systems.taggers.pretrained:Pretrained",
    "gazetteer": "systems.classical.gazetteer:Gazetteer",
    "crf": "systems.classical.linear:Crf",
    "svm": "systems.classical.linear:Svm",
    "hmm": "systems.classical.hmm:HiddenMarkov",
}


@dataclass(frozen=True)
class Plugin:
    """A system class and how it was found."""

    name: str  # as typed
    label: str  # as tables show it
    system: type[System]
    target: str  # finds the class again from any folder
    file_hash: str = ""

    def create(self, values: Mapping[str, Any], recipe: str = "paper", budget: int | None = None) -> System:
        """A new, unfitted system with `values` laid over the recipe's."""
        options = resolve_options(self.system, self.label, {**self.system.defaults(recipe, budget), **values})
        # A plugin without options may define an __init__ that takes none.
        system = self.system(options) if option_fields(self.system) else self.system()
        system.options = options
        return system

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process cannot import a class from a user's file by name.
        return _found_again, (self.name, self.label, self.target, self.file_hash)


@functools.cache
def _found_again(name: str, label: str, target: str, file_hash: str) -> Plugin:
    plugin = find_system(target)
    if plugin.file_hash != file_hash:
        raise InputError(f"{target} has changed since the runs were planned")
    return replace(plugin, name=name, label=label)


def known_systems() -> dict[str, str]:
    """Name to import string. An installed plugin cannot take a built-in name."""
    installed = {entry.name: entry.value for entry in entry_points(group="nerbench.systems")}
    return BUILT_IN | {name: target for name, target in sorted(installed.items()) if name not in BUILT_IN}


def find_system(name: str) -> Plugin:
    """Resolves a built-in name, an entry point or `FILE.py:Class`."""
    file, _, class_name = name.rpartition(":")
    if file.endswith(".py"):
        return _from_file(name, Path(file), class_name)
    if name.endswith(".py"):
        raise InputError(f"name the class too, as in {name}:MySystem")
    known = known_systems()
    listed = name if name in known else name.lower()
    if listed not in known:
        raise unknown("system", name, known)
    return Plugin(name, listed, _checked(name, _imported(name, lambda: pkgutil.resolve_name(known[listed]))), listed)


def _from_file(name: str, path: Path, class_name: str) -> Plugin:
    if not path.is_file():
        raise InputError(f"{path}: no such plugin file")
    digest = hash_file(path)
    spec = importlib.util.spec_from_loader(f"nerbench_plugin_{digest[:16]}", loader=None)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    module.__file__ = str(path.resolve())
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # so that it can import the files beside it
    # Compiled from source: cached bytecode could be older than the content that names the run.
    _imported(name, lambda: exec(compile(path.read_bytes(), str(module.__file__), "exec"), vars(module)))
    if not hasattr(module, class_name):
        classes = [key for key, value in vars(module).items() if _is_system(value)]
        raise unknown(f"class in {path}", class_name, classes)
    return Plugin(
        name, class_name, _checked(name, getattr(module, class_name)), f"{path.resolve()}:{class_name}", digest
    )


def _imported(name: str, load: Callable[[], Any]) -> Any:
    try:
        return load()
    except (Exception, SystemExit) as error:
        raise InputError(f"system '{name}' failed to import: {describe_failure(error)}") from error


def describe_failure(error: BaseException, system: type[System] | None = None) -> str:
    """The error and its line in the plugin: in the file of `system`, or else the module being imported."""
    if isinstance(error, SyntaxError):
        return f"{error.filename}:{error.lineno}: SyntaxError: {error.msg}"
    frames = traceback.extract_tb(error.__traceback__)
    if system:
        file = getattr(sys.modules.get(system.__module__), "__file__", None)
    else:
        file = next((frame.filename for frame in frames if frame.name == "<module>"), None)
    inside = [frame for frame in reversed(frames) if frame.filename == file]
    place = f"{inside[0].filename}:{inside[0].lineno}: " if inside else ""
    return f"{place}{type(error).__name__}: {first_line(error)}"


def _is_system(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, System) and value is not System


def _checked(name: str, found: Any) -> type[System]:
    if not _is_system(found):
        raise InputError(f"'{name}' is not a subclass of benchmark.System")
    if found.__abstractmethods__:
        raise InputError(f"'{name}' must define {', '.join(sorted(found.__abstractmethods__))}")
    return found


def describe_systems() -> list[dict[str, Any]]:
    """Every known system with its options. One that fails to import is listed with its `error`."""
    described: list[dict[str, Any]] = []
    for name in known_systems():
        try:
            system = find_system(name).system
        except InputError as error:
            described.append({"name": name, "error": str(error)})
            continue
        options = [
            {"name": key, "help": field.metadata.get("description", "")}
            | {recipe: option_defaults(system, recipe, None)[key] for recipe in ("paper", "quick")}
            for key, field in option_fields(system).items()
        ]
        summary = (system.__doc__ or "").strip().partition("\n")[0]
        described.append(
            {"name": name, "paradigm": system.paradigm, "source": system.source, "summary": summary}
            | {"options": options}
        )
    return described
