from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmark import Document, Monitor, Span
from benchmark.plugins.registry import find_system
from tests.helpers import DEVICE, TINY_TRAINING, TYPES, micro_f1, toy_documents, toy_task

pytestmark = pytest.mark.usefixtures("narrow_features")


@pytest.fixture(scope="module")
def tiny(tiny_model):
    def create(name, architecture="roberta", **options):
        return find_system(name).create(TINY_TRAINING | {"model": tiny_model(architecture)} | options)

    return create


class Scripted(Monitor):
    """Gives out validation scores from a list, and keeps the weights that earned each."""

    def __init__(self, scores):
        self.scores, self.weights, self.steps = list(scores), [], []

    def evaluate(self, system, step):
        self.steps.append(step)
        self.weights.append(weights_of(system))
        return self.scores.pop(0) if self.scores else None


def weights_of(system):
    return torch.cat([parameter.detach().cpu().flatten() for parameter in system.model.parameters()])


@pytest.mark.parametrize(
    ("name", "architecture"),
    [
        ("roberta", "roberta"),
        pytest.param("secbert", "bert", marks=pytest.mark.slow),
        ("longformer", "longformer"),
        ("tagger", "xlm-roberta"),
        ("tagger", "deberta-v3"),
        ("msqa", "roberta"),
        pytest.param("msqa", "bert", marks=pytest.mark.slow),
        ("ssqa", "roberta"),
        ("tagqa", "roberta"),
        ("countqa", "roberta"),
        pytest.param("splitner", "bert", marks=pytest.mark.slow),
        ("single-seqtag", "roberta"),
        pytest.param("single-qa", "bert", marks=pytest.mark.slow),
    ],
)
def test_it_learns(tiny, name, architecture):
    own_questions = {"single-qa": {"template": None}, "splitner": {"question": "Who ? Where ?"}}.get(name, {})
    system, test = tiny(name, architecture, **own_questions), toy_documents(40, seed=1)
    system.fit(toy_task(step_limit=0))
    assert micro_f1(system, test) < 0.4
    system.fit(toy_task())
    assert micro_f1(system, test) > 0.85


@pytest.mark.parametrize(
    "name",
    [
        "roberta",
        "msqa",
        pytest.param("tagqa", marks=pytest.mark.slow),
        pytest.param("splitner-seqtag", marks=pytest.mark.slow),
    ],
)
def test_mentions_are_found_at_offset_0_and_after_5000_words(tiny, name):
    system = tiny(name, window=24)
    system.fit(toy_task(train=toy_documents(40, clauses=8)))
    text = "Oslo " + "we saw " * 2600 + "Carla met"
    late, empty, blank = system.predict([Document("late", text), Document("empty", ""), Document("blank", " \n")])
    assert {Span(0, 4, "LOC"), Span(len(text) - 9, len(text) - 4, "PER")} <= set(late)
    assert empty == blank == []


@pytest.mark.parametrize("name", ["roberta", "msqa"])
def test_the_seed_decides_the_weights(tiny, name):
    weights = []
    for seed in (1, 1, 2):
        system = tiny(name)
        system.fit(toy_task(seed=seed, step_limit=5))
        weights.append(weights_of(system))
    # A GPU adds in no fixed order, so there the same seed gives nearly the same weights.
    again, other = ((weights[0] - weights[index]).abs().mean() for index in (1, 2))
    assert again == 0 < other if DEVICE == "cpu" else again < other / 10


@pytest.mark.parametrize("name", ["roberta", "msqa", "ssqa", "countqa"])
def test_accumulated_gradients_equal_those_of_one_pass(tiny, name):
    gradients = []
    for pass_tokens in (10_000, 30):
        system = tiny(name, pass_tokens=pass_tokens, precision="fp32")
        place = system._place_model
        seen = []

        def without_dropout(system=system, place=place, seen=seen):
            place()
            for module in system.model.modules():
                if isinstance(module, torch.nn.Dropout):
                    module.p = 0
            next(system.model.parameters()).register_hook(lambda grad: seen.append(grad.to("cpu", copy=True)))

        system._place_model = without_dropout
        system.fit(toy_task(step_limit=1))
        gradients.append(seen)
    assert len(gradients[0]) == 1 < len(gradients[1])
    assert torch.allclose(gradients[0][0], sum(gradients[1]), atol=1e-5)


def test_a_saved_model_reads_numbers_as_it_trained_on_them(tiny, tmp_path):
    def pieces_after_loading(folder):
        (loaded := tiny("tagger", "xlm-roberta")).load(folder)
        loaded.save(tmp_path / "again")
        return loaded.tokenizer.ids("Oslo 25.")

    (system := tiny("tagger", "xlm-roberta")).fit(toy_task(step_limit=0))
    system.save(tmp_path)
    uncut = system.tokenizer.pretrained("Oslo 25.", add_special_tokens=False).input_ids
    assert pieces_after_loading(tmp_path) == system.tokenizer.ids("Oslo 25.") != uncut
    (tmp_path / "pieces.json").unlink()  # as release 0.2 saved it
    assert (
        pieces_after_loading(tmp_path) == pieces_after_loading((tmp_path / "again").rename(tmp_path / "old")) == uncut
    )


def test_early_stopping_waits_out_zeros_and_keeps_the_best_weights(tiny):
    system, monitor = tiny("roberta", patience=2, validate_every=3), Scripted([0, 0, 0, 0.3, 0.5, 0.4, 0.5, 0.9])
    system.fit(toy_task(monitor=monitor))
    assert monitor.steps == [3, 6, 9, 12, 15, 18, 21]
    assert torch.equal(weights_of(system), monitor.weights[4])


def test_validation_comes_every_epoch_if_that_is_sooner_and_at_the_end(tiny):
    monitor = Scripted([])
    tiny("roberta").fit(toy_task(monitor=monitor, step_limit=12))
    assert monitor.steps == [5, 10, 12]


def test_msqa_targets_only_the_mentions_that_a_window_holds_whole(tiny):
    system = tiny("msqa", "bert", window=9, overlap=1)
    system.types = TYPES[:1]
    text = "we saw then New Harbour and Oslo we saw then"
    document = Document("d", text, [Span(12, 23, "LOC"), Span(28, 32, "LOC")])
    assert [example.target for example in system.examples(document)] == [[(0, 0)], [(4, 5), (7, 7)], [(4, 4)]]


def test_msqa_loss_is_the_mean_binary_cross_entropy_over_passage_and_first_token(tiny):
    system = tiny("msqa", "bert")
    system.fit(toy_task(step_limit=0))
    [example, _] = system.examples(Document("d", "we saw Oslo", [Span(7, 11, "LOC")]))
    output = system.forward([example.window])
    logits = torch.cat([output.start_logits, output.end_logits]).detach().cpu().numpy()[:, [0, 4, 5, 6]]
    probability = 1 / (1 + np.exp(-logits))
    expected = -np.log(np.where([0, 0, 0, 1], probability, 1 - probability)).mean()
    assert system.loss(output, [example]).item() / example.weight == pytest.approx(expected, rel=1e-5)


def test_mentions_longer_than_the_longest_answer_are_out_of_reach(tiny):
    system = tiny("msqa", "bert", max_answer_tokens=1)
    system.types = TYPES
    spans = [Span(0, 11, "LOC"), Span(12, 16, "LOC"), Span(17, 19, "PER")]
    assert system.out_of_reach(Document("d", "New Harbour Oslo Carla", spans)) == {
        spans[0]: "too long",
        spans[2]: "inside a word",
    }


def test_the_paper_recipe_has_the_thesis_settings():
    msqa, tagger = (find_system(name).create({}) for name in ("msqa", "roberta"))
    assert (msqa.options.lr, msqa.options.warmup, msqa.options.epochs, msqa.default_window) == (2e-5, 0.05, 20, 384)
    assert replace(tagger.options, lr=5e-5, epochs=15, batch_size=32, validate_every=300, patience=5) == tagger.options
