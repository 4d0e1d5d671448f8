import functools
import os
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from tests.helpers import TYPES, make_tiny_model, toy_documents, write_jsonl

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["OMP_NUM_THREADS"] = "1"  # tiny models are slower on several
REAL_DATA = os.environ.pop("NERBENCH_DATA", None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NERBENCH_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def real_data(monkeypatch):
    if not REAL_DATA:
        pytest.skip("NERBENCH_DATA is not set")
    monkeypatch.setenv("NERBENCH_DATA", REAL_DATA)
    return Path(REAL_DATA)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return functools.cache(lambda architecture: make_tiny_model(architecture, tmp_path_factory.mktemp(architecture)))


@pytest.fixture
def toy_corpus(tmp_path):
    folder = tmp_path / "toy"
    for seed, (split, count) in enumerate({"train": 80, "dev": 20, "test": 30}.items()):
        write_jsonl(folder / f"{split}.jsonl", toy_documents(count, seed))
    (folder / "questions.toml").write_text("".join(f'{kind.name} = "{kind.question}"\n' for kind in TYPES))
    return folder


@pytest.fixture
def nerbench(tmp_path, monkeypatch, capsys):
    """Runs the command line in this process, in an empty folder."""
    from run_benchmark import main

    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=0):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert code == status, err
        return SimpleNamespace(out=out, err=err)

    return call


@pytest.fixture
def plugin(tmp_path):
    """Writes the body of a system class to a file, and returns the name to give --systems."""

    def write(name, body):
        path = tmp_path / f"{name.lower()}.py"
        imports = "import random\nfrom benchmark import *\nfrom systems.classical.gazetteer import Gazetteer\n"
        path.write_text(f"{imports}class {name}(System):\n{textwrap.indent(textwrap.dedent(body), '    ')}")
        return f"{path}:{name}"

    return write
