import hashlib
import json
import re
from collections import Counter
from itertools import combinations
from pathlib import Path

import datasets
import pytest

from benchmark import Document, InputError, load_corpus
from benchmark.corpora.named import NAMED, NamedCorpus
from tests.helpers import quoted, toy_documents, write_jsonl

ROWS = {"tokens": [["Ada", "earns", "38.4 million"]], "ner_tags": [[1, 0, 2]]}
FEATURES = datasets.Features(
    tokens=datasets.List(datasets.Value("string")),
    ner_tags=datasets.List(datasets.ClassLabel(names=["O", "B-PER", "B-SUM"])),
)


def test_sample_has_every_type_in_every_fold_and_no_company_in_two():
    corpus = load_corpus("sample")
    assert [len(fold) for fold in corpus.splits.values()] == [12] * 5
    companies = []
    for fold in corpus.splits.values():
        mentions = [mention for document in quoted(fold) for mention in document]
        assert len({kind for _, kind in mentions}) == 6
        companies.append({name for name, kind in mentions if "COMPANY" in kind})
    assert not any(one & other for one, other in combinations(companies, 2))
    assert "Who is selling something?" in [kind.question for kind in corpus.types]


def test_words_split_at_hyphens_and_unspaced_scripts_but_not_at_accents():
    text = "Oslo-Bergen 😀 cafe\u0301 हिन्दी 東京"
    assert Document("d", text).tokens == ["Oslo", "-", "Bergen", "😀", "cafe\u0301", "हिन्दी", "東", "京"]


def test_folders_are_split_by_name(tmp_path):
    for count, name in enumerate(["latest_train.jsonl", "devel/a.jsonl", "eng.testb.jsonl", "notes.jsonl"], 1):
        write_jsonl(tmp_path / name, toy_documents(count))
    (tmp_path / "README.md").write_text("not data")
    corpus = load_corpus(tmp_path)
    assert {split: len(found) for split, found in corpus.splits.items()} == {"train": 1, "validation": 2, "test": 3}
    assert len({document.id for document in corpus.documents}) == 6


def test_data_named_like_a_licence_is_read_and_a_licence_is_not(tmp_path):
    for name in ("citations.jsonl", "license_plates.jsonl"):
        write_jsonl(tmp_path / "set" / name, toy_documents(2))
    for name in ("LICENSE", "LICENSE-MIT", "Licence.txt", "CITATION.cff", "README_en.txt"):
        (tmp_path / "set" / name).write_text("not data")
    assert len(load_corpus(tmp_path / "set").documents) == 4
    for name in ("license", "license_agreement", "readme"):
        (tmp_path / f"{name}.txt").write_text("Oslo")
        (tmp_path / f"{name}.ann").write_text("T1\tLOC 0 4\tOslo")
    assert quoted(load_corpus(tmp_path).documents) == [[("Oslo", "LOC")]] * 3


def test_a_repeated_id_is_not_renamed_to_one_in_use(tmp_path):
    path = write_jsonl(tmp_path / "c.jsonl", [Document(id, "text") for id in ("a#2", "a", "a", "a#3", "a")])
    assert len({document.id for document in load_corpus(path).documents}) == 5


def test_a_folder_named_like_a_known_corpus_is_pointed_out(nerbench):
    write_jsonl(Path("sample/mine.jsonl"), toy_documents(3))
    assert "write ./sample" in nerbench("data", "sample").err
    assert json.loads(nerbench("data", "./sample", "--json").out)["documents"] == 3


def test_a_name_that_fits_two_splits_is_refused(tmp_path):
    write_jsonl(tmp_path / "train_dev.jsonl", toy_documents(1))
    with pytest.raises(InputError, match="could be train or validation"):
        load_corpus(tmp_path)


def test_the_test_set_may_be_another_corpus(toy_corpus):
    corpus = load_corpus(toy_corpus, test="sample")
    assert (corpus.name, len(corpus.splits["train"]), len(corpus.splits["test"])) == ("toy to sample", 80, 60)


def test_parquet_and_hub_sources_give_class_names(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "hub-cache")
    for split in ("train", "test"):
        datasets.Dataset.from_dict(ROWS, FEATURES).to_parquet(tmp_path / "set" / f"{split}.parquet")
    for source in (tmp_path / "set", f"hf:{tmp_path / 'set'}"):
        assert quoted(load_corpus(source).splits["test"]) == [[("Ada", "PER"), ("38.4 million", "SUM")]]


def test_ontonotes_names_its_bare_integers(tmp_path, monkeypatch):
    monkeypatch.setenv("NERBENCH_DATA", str(tmp_path))
    rows = {"tokens": [["says", "Phil", "Rosen", "of", "Boston"]], "tags": [[0, 4, 5, 0, 7]]}
    datasets.Dataset.from_dict(rows).to_parquet(tmp_path / "ontonotes5" / "test" / "0000.parquet")
    assert quoted(load_corpus("ontonotes5").documents) == [[("Phil Rosen", "PERSON"), ("Boston", "GPE")]]
    asked = re.findall(r"^\w+", NAMED["ontonotes5"].questions_file.read_text(), re.MULTILINE)
    assert Counter(tag[2:] for tag in NAMED["ontonotes5"].tag_names[1:]) == Counter(asked * 2)


def test_a_named_corpus_is_downloaded_once_and_checked(tmp_path):
    (tmp_path / "train.txt").write_bytes(b"Oslo\tB-LOC\n")
    digest = hashlib.sha256(b"Oslo\tB-LOC\n").hexdigest()
    with pytest.raises(InputError, match="checksum"):
        NamedCorpus("mirror", "", tmp_path.as_uri(), {"train.txt": "0"}).locate()
    corpus = NamedCorpus("mirror", "", tmp_path.as_uri(), {"train.txt": digest})
    corpus.locate()
    (tmp_path / "train.txt").unlink()
    assert quoted(load_corpus(corpus.locate()).documents) == [[("Oslo", "LOC")]]


def test_types_are_merged_kept_and_asked_for(tmp_path):
    (tmp_path / "q.toml").write_text('Generic_Info.ANNUAL_REVENUES = "How much?"')
    corpus = load_corpus(
        "sample",
        rename={"BUYING_COMPANY": "DealParty", "selling_company": "DealParty"},
        types=["DealParty", "ANNUAL_REVENUES"],
        questions=tmp_path / "q.toml",
    )
    assert [kind.question for kind in corpus.types] == ["What is the deal party?", "How much?"]
    assert quoted(corpus.documents)[0] == [("Harlowe Industries", "DealParty"), ("Dunmore Holdings", "DealParty")]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "Oslo", "spans": [{"start": 0, "end": 9, "type": "LOC"}]}', r"span \[0, 9\)"),
        ('{"text": "Oslo", "spans": [{"start": 0, "end": 4}]}', "spans.0.type"),
        ('{"text": "Oslo"}', "expected 'text' with 'spans'"),
        ('{"text": "\\ud83d", "spans": []}', "text"),
        ('{"tokens": ["Oslo"], "ner_tags": [3]}', "the integer tag 3 has no name"),
        ('{"tokens": ["Oslo"], "ner_tags": []}', "1 tokens but 0 tags"),
        ('{"text": ', "not JSON"),
    ],
)
def test_bad_json_lines_name_the_line(tmp_path, line, message):
    (tmp_path / "c.jsonl").write_text('{"text": "", "spans": []}\n\n' + line)
    with pytest.raises(InputError, match=f"c.jsonl:3: {message}"):
        load_corpus(tmp_path / "c.jsonl")


@pytest.mark.parametrize(
    ("name", "documents", "mentions"),
    [
        ("wnut17", [3394, 1009, 1287], [1975, 836, 1079]),
        ("bionlp13cg", [3033, 1003, 1906], [10826, 3616, 6881]),
        ("mit-restaurant", [7660, 1521], [15363, 3151]),
        ("sec-fin", [8], [1168 + 318]),
    ],
)
def test_real_corpora_have_their_known_counts(real_data, name, documents, mentions):
    splits = load_corpus(name).splits.values()
    assert [len(split) for split in splits] == documents
    assert [sum(len(document.spans) for document in split) for split in splits] == mentions


def test_a_corpus_without_a_test_split_is_the_test_set_when_training_is_named(toy_corpus):
    corpus = load_corpus("sample", train=toy_corpus / "dev.jsonl")
    assert (corpus.name, len(corpus.splits["train"]), len(corpus.splits["test"])) == ("dev to sample", 20, 60)


def test_a_renamed_type_keeps_its_question():
    corpus = load_corpus("sample", rename={"SELLING_COMPANY": "SELLER"}, types=["SELLER"])
    assert corpus.types[0].question == "Who is selling something?"
