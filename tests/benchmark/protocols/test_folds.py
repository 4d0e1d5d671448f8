from benchmark.protocols.folds import complete_splits, fixed_sample, permutations
from tests.helpers import toy_documents


def texts(documents):
    return {document.text for document in documents}


def test_five_folds_give_the_permutations_of_thesis_table_4_3():
    found = permutations({f"fold_{number}": [] for number in range(1, 6)})
    written = [f"{''.join(p.train)}/{p.validation}/{p.test}".replace("fold_", "") for p in found]
    assert written == ["123/4/5", "512/3/4", "451/2/3", "345/1/2", "234/5/1"]


def test_an_unsplit_corpus_is_dealt_into_five_folds_that_share_no_text():
    documents = toy_documents(50) * 2
    folds = complete_splits({"all": documents}, "toy").values()
    assert [len(fold) for fold in folds] == [20] * 5
    assert sum(len(texts(fold)) for fold in folds) == len(texts(documents))


def test_a_tenth_of_training_stands_in_for_validation():
    splits = complete_splits({"train": toy_documents(50), "test": toy_documents(5, seed=1)}, "toy")
    assert (len(splits["train"]), len(splits["validation"])) == (45, 5)
    assert texts(splits["train"]).isdisjoint(texts(splits["validation"]))


def test_a_larger_sample_contains_a_smaller_one_and_is_not_just_the_start():
    documents = toy_documents(50)
    assert texts(fixed_sample(documents, 10)) < texts(fixed_sample(documents, 20))
    assert fixed_sample(documents, 10) != documents[:10]
