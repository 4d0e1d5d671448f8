import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmark import Document, Span, load_model
from benchmark.plugins.registry import find_system
from benchmark.store.models import change_card, save_model
from benchmark.workflows.ship.export import export_model
from systems.onnx import tag
from tests.helpers import ROOT, TINY_TRAINING, TYPES, tiny_grid, toy_documents, toy_task

ODD = ["", " \n ", "Oslo", "Oslo 25.", "Acme Inc., and <s> Ada </s> 東京 😀 \u200b Rome-Bergen!?", "x" * 300 + " Eva"]
TEXTS = [*ODD, *(d.text for d in [*toy_documents(10, seed=1), *toy_documents(2, seed=2, clauses=80)])]
# It runs tag.py in a Python that cannot import our packages or the heavy libraries.
ALONE = """
import runpy, sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "benchmark", "systems", "regex", "onnx"]))
runpy.run_path("onnx/tag.py", run_name="__main__")
"""


@given(st.text(alphabet="aZé9²_-. \n\t東のก\u0e31\u0301\u200b\u200d\u00a0😀🏽‿Ⅳİ", max_size=12))
def test_the_runner_cuts_words_as_the_harness_does(text):
    assert [offsets for _, offsets in tag._WORDS.pre_tokenize_str(text)] == list(Document("", text).words)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "architecture", "options"),
    [
        ("roberta", "bert", {"crf": True, "constrained": True}),
        ("roberta", "xlm-roberta", {"crf": True, "constrained": True}),
        ("span", "roberta", {"overlaps": "nested", "threshold": 0.1, "known_names": True}),
    ],
)
def test_an_export_predicts_what_the_original_does_on_long_and_odd_text(
    tiny_model, tmp_path, name, architecture, options
):
    # Half trained, so that the decoders have rival spans and broken sequences to settle.
    system = find_system(name).create(TINY_TRAINING | {"model": tiny_model(architecture), "window": 40} | options)
    system.fit(toy_task(step_limit=40, device="cpu"))
    tokens = [Document.from_sentences("", [["x-ray", "Inc.", "."]] * 3)]
    save_model(system, find_system(name), TYPES, folder := tmp_path / "model", tokens, threshold=0.09)
    cutting = json.loads((folder / "cutting.json").read_text()) | {"suffixes": ["slo", "a"]}
    (folder / "cutting.json").write_text(json.dumps(cutting))
    change_card(folder, checksums={})
    export_model(folder, tmp_path / "onnx")
    expected = load_model(folder).predict([Document("", text) for text in TEXTS])
    found = tag.Tagger(tmp_path / "onnx").tag_all(TEXTS)
    assert [[Span(s["start"], s["end"], s["type"]) for s in own] for own in found] == expected
    assert [s["score"] for own in found for s in own] == pytest.approx(
        [s.score for own in expected for s in own], abs=1e-3
    )
    assert len(expected[-1]) > 10


def test_ship_exports_a_tagger_that_runs_alone_and_says_what_it_loses(nerbench, toy_corpus, tiny_model, monkeypatch):
    nerbench(*tiny_grid(toy_corpus, tiny_model, "roberta,gazetteer"))
    assert "cannot be exported" in nerbench("ship", "results", "--out=m", "--system=gazetteer", "--onnx", status=2).err
    monkeypatch.setattr("benchmark.workflows.ship.card._LARGEST_LOSS", -1)
    assert "model.int8.onnx loses" in nerbench("ship", "results", "--out=m", "--system=roberta", "--onnx").err
    assert "| model.onnx | 0 | 100.00 | 0.00 |" in Path("m/README.md").read_text()
    text, model = "we saw Oslo today", load_model("m")
    for flags in ([], ["--int8"]):
        printed = subprocess.check_output([sys.executable, "-c", ALONE, *flags], input=text, cwd="m", text=True)
        assert [span["text"] for span in json.loads(printed)["spans"]] == [m.text for m in model.tag(text)] == ["Oslo"]
    lines = '{"id": 4, "text": "we saw Oslo today"}\n{"tokens": ["we saw", "Oslo", "today"]}\n{"body": "Oslo"}'
    ended = subprocess.run([sys.executable, "-c", ALONE], input=lines, cwd="m", text=True, capture_output=True)
    tagged = [(own.get("id"), own["spans"][0]["start"]) for own in map(json.loads, ended.stdout.splitlines())]
    assert tagged == [(4, 7), (None, 7)] and ended.returncode == 2 and ended.stderr.startswith("stdin:3: ")
    with pytest.raises(TypeError, match="call tag"):
        tag.Tagger("m/onnx").tag_all("Oslo")
    places = [str(place).encode() for place in (Path(tiny_model("roberta")).parent, Path.cwd(), sys.prefix, ROOT)]
    assert not [path for path in Path("m").rglob("*.*") if any(place in path.read_bytes() for place in places)]

    monkeypatch.chdir("m")
    exec(re.findall(r"```python\n(.*?)```", Path("README.md").read_text(), re.DOTALL)[1], recipe := {})
    texts = [document.text for document in toy_documents(30, seed=3)] + ["Adalind's in Oslo-Bergen, today"]
    expected = [[{"start": m.start, "end": m.end, "type": m.type} for m in own] for own in model.tag_all(texts)]
    assert list(map(recipe["tag"], texts)) == expected
