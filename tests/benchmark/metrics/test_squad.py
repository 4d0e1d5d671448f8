import json

import datasets
import pytest

from benchmark import InputError, score_squad
from benchmark.corpora.squad import load_squad
from tests.helpers import quoted, write_squad


def test_scores_worked_by_hand():
    gold = [["The Cat!"], ["red fox", "quick red fox"], [], [], ["owl"]]
    scores = score_squad(gold, ["a  cat", "quick fox", "", "dog", ""])
    assert scores == pytest.approx({"exact": 0.4, "f1": 2.8 / 5, "has_answer_f1": 1.8 / 3, "no_answer_f1": 0.5})


def test_scores_of_the_official_script(real_data):
    questions = load_squad("dev", real_data / "squad2" / "dev-no-offsets.json")
    answers = json.loads((real_data / "squad2" / "bert-predictions.json").read_text())
    scores = score_squad([q.answers for q in questions], [answers[q.id] for q in questions])
    assert [round(100 * value, 3) for value in scores.values()] == [78.742, 81.775, 80.182, 83.364]


def test_the_hub_schema_and_the_official_format_load_alike(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "hub-cache")
    official = load_squad("dev", write_squad(tmp_path / "dev.json"))
    rows = [
        {"id": q.id, "question": q.question, "context": q.context}
        | {"answers": {"text": list(q.answers), "answer_start": [q.answer_start] * len(q.answers)}}
        for q in official
    ]
    datasets.Dataset.from_list(rows).to_parquet(tmp_path / "hub" / "validation.parquet")
    assert load_squad("dev", f"hf:{tmp_path / 'hub'}") == official
    assert quoted(q.document() for q in official) == [[(a, "answer") for a in q.answers] for q in official]


def test_training_needs_answers_that_stand_where_they_claim(tmp_path):
    path = write_squad(tmp_path / "train.json")
    path.write_text(path.read_text().replace('"context": "', '"context": "shifted '))
    with pytest.raises(InputError, match="answer_start"):
        load_squad("train", path)
