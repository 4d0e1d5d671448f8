"""The tables of docs/results.md are those of the study's bundle."""

import tarfile
import tomllib
from pathlib import Path

import pytest

from tests.helpers import ROOT


@pytest.mark.slow
def test_the_bundle_gives_the_published_tables(nerbench):
    with tarfile.open(ROOT / "studies/study.tar.xz") as archive:
        archive.extractall(filter="data")
    folder = Path("our-study")
    tables = [folder / f"tables/{name}.md" for name in tomllib.loads((folder / "paper.toml").read_text())["tables"]]
    for table in tables:
        table.unlink()
    nerbench("report", folder)
    page = (ROOT / "docs/results.md").read_text("utf-8")
    assert tables and all(table.read_text("utf-8").strip() in page for table in tables)
