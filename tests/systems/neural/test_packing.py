"""Packed passes and frozen layers, held against the library's own way through the encoder."""

from contextlib import nullcontext

import pytest
import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode

from benchmark import Monitor
from benchmark.plugins.registry import find_system
from systems.neural import freezing, packing
from systems.neural.freezing import FrozenOutputs, freeze
from tests.helpers import TINY_TRAINING, micro_f1, toy_documents, toy_task

LENGTHS = [9, 3, 60, 1, 60, 17]


def encoder(kind, dropout=0.0):
    shape = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2}
    if kind == "distilbert":
        shape |= {"hidden_dim": 24, "dropout": dropout, "attention_dropout": dropout}
    else:
        shape |= {"intermediate_size": 24, "hidden_dropout_prob": dropout, "attention_probs_dropout_prob": dropout}
    torch.manual_seed(0)
    return transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, initializer_range=0.3, **shape))


def batch(kind, lengths=LENGTHS):
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    ids = torch.randint(2, 50, mask.shape, generator=torch.Generator().manual_seed(1))
    segments = {"token_type_ids": ids % 2} if kind == "bert" else {}
    return {"input_ids": ids.where(mask, 1), "attention_mask": mask.long(), **segments}


def outputs_and_gradients(model, inputs, packed, remembered=None, **asked):
    model.zero_grad()
    with packing.packing(model, remembered) if packed else nullcontext():
        output = model(**inputs, **asked)
    real = [state[inputs["attention_mask"].bool()] for state in (output[0], *(output.hidden_states or ()))]
    real[0].sin().sum().backward()
    gradients = {name: weights.grad for name, weights in model.named_parameters()}
    return real, getattr(output, "pooler_output", None), gradients


def assert_same(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("kind", sorted(packing._BERT_LIKE))
@pytest.mark.parametrize("lengths", [LENGTHS, [5, 2], [4]])
def test_a_packed_pass_gives_the_outputs_and_gradients_of_a_padded_one(kind, lengths):
    model, inputs = encoder(kind, dropout=1e-9).train(), batch(kind, lengths)  # with dropout, attention is ours
    assert packing.can_pack(model)
    for asked in ({}, {"output_hidden_states": True}):
        assert_same(*(outputs_and_gradients(model, inputs, packed, **asked) for packed in (True, False)))
        model.eval()
    assert packing.can_pack(model)


def test_a_call_that_packing_does_not_know_goes_the_librarys_way():
    model, inputs = encoder("bert"), batch("bert") | {"position_ids": torch.arange(60).flip(0)[None]}
    assert_same(*(outputs_and_gradients(model, inputs, packed) for packed in (True, False)))


def test_an_encoder_with_a_plugins_own_code_in_it_is_not_packed():
    class Mixing(torch.nn.Linear):
        def forward(self, values):
            return super().forward(values.cumsum(1))

    hooked, changed, checkpointed = (encoder("roberta") for _ in range(3))
    hooked.encoder.layer[1].register_forward_hook(lambda *_: None)
    changed.encoder.layer[1].output.dense = Mixing(24, 16)
    checkpointed.activation_checkpointing_enable()
    assert not any(map(packing.can_pack, (hooked, changed, checkpointed, encoder("mpnet"))))


def test_dropout_keeps_its_share_and_mean_and_follows_the_seed():
    torch.manual_seed(0)
    masks = torch.stack([packing._dropout(torch.ones(2000), 0.1) for _ in range(400)])
    assert masks.unique().tolist() == pytest.approx([0, 1 / 0.9])
    assert (masks == 0).float().mean() == pytest.approx(0.1, abs=0.003)
    assert (masks.mean(0) - 1).abs().max() < 0.08, "each place is dropped about as often"
    assert (masks.corrcoef() - torch.eye(400)).abs().max() < 0.15, "and no two masks are alike"
    torch.manual_seed(0)
    assert packing._dropout(torch.ones(2000), 0.1).equal(masks[0])


@pytest.mark.parametrize("room", [0, 1, 2**30])
def test_remembered_outputs_of_frozen_layers_are_those_that_they_would_give(monkeypatch, room):
    monkeypatch.setattr(freezing, "REMEMBERED_BYTES", room)
    model, inputs, remembered = encoder("bert").train(), batch("bert"), FrozenOutputs()
    freeze(model, 0.5)
    for rows in ([0, 1], [3, 1, 2], [0, 1, 2, 3, 4, 5], [5, 0]):
        chosen = {name: values[rows] for name, values in inputs.items()}
        assert_same(outputs_and_gradients(model, chosen, True, remembered), outputs_and_gradients(model, chosen, False))


def test_frozen_layers_stay_as_they_were_and_read_each_text_once_while_the_rest_learns(tiny_model, monkeypatch):
    read, run = [], packing._Packed.run

    def counting(self, layers, *others):
        read.extend(self.lengths if layers[0] is system.model.base_model.encoder.layer[0] else ())
        return run(self, layers, *others)

    monkeypatch.setattr(packing._Packed, "run", counting)
    system = find_system("roberta").create(TINY_TRAINING | {"model": tiny_model("roberta"), "frozen": 0.5})
    system.fit(task := toy_task(device="cpu"))
    assert 0 < len(read) <= len(task.train) + len(task.validation)

    before, after = transformers.AutoModel.from_pretrained(tiny_model("roberta")).state_dict(), system.model.base_model
    changed = {name for name, weights in after.state_dict().items() if not weights.equal(before[name])}
    assert changed == {name for name in before if ".layer.1." in name}
    assert micro_f1(system, toy_documents(40, seed=1)) > 0.8

    read.clear()
    system.predict(task.train)
    assert len(read) == len(task.train), "or its latency would be measured too low"


@pytest.mark.parametrize(("name", "options"), [("span", {}), ("roberta", {"crf": True})])
def test_a_head_makes_no_more_calls_for_more_examples(tiny_model, name, options):
    class Counting(TorchDispatchMode):
        calls = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            self.calls += 1
            return function(*args, **(kwargs or {}))

    system = find_system(name).create({"model": tiny_model("roberta")} | options)
    system.set_up(task := toy_task(device="cpu"))
    examples = sorted(system.training_examples(task), key=len, reverse=True)

    def calls(chosen):
        output = system.forward([example.window for example in chosen])
        with Counting() as counting:
            system.loss(output, chosen)
        return counting.calls

    assert calls(examples[:32]) == calls([max(examples[:32], key=lambda example: example.weight), examples[31]])


@pytest.mark.parametrize("stop", [3, 8])
def test_a_training_with_frozen_layers_ends_the_same_after_a_checkpoint(tiny_model, tmp_path, monkeypatch, stop):
    class Stopping(Monitor):
        def progress(self, done, total):
            if done > stop:
                raise TimeoutError

    def trained(**settings):
        options = {"model": tiny_model("roberta"), "frozen": 0.5, "batch_size": 3, "epochs": 3}
        system = find_system("span").create(options)
        system.fit(toy_task(train=toy_documents(4) * 4, device="cpu", checkpoint_seconds=0, **settings))
        return system.model.state_dict()

    # A processor rounds by the size of the pass, though perhaps not on so small a model.
    linear = packing.cpu_linear
    monkeypatch.setattr(packing, "cpu_linear", lambda values, *rest: linear(values, *rest) + values.shape[1] * 1e-6)
    with pytest.raises(TimeoutError):
        trained(checkpoint_folder=tmp_path, monitor=Stopping())
    torch.testing.assert_close(trained(checkpoint_folder=tmp_path), trained(), atol=0, rtol=0)


@pytest.mark.parametrize(("given", "rate"), [({}, 2e-4), ({"lr_layers": 1}, 1e-4), ({"lr": 3e-4}, 3e-4)])
def test_an_encoder_that_is_deeper_than_its_recipe_expects_gets_a_lower_rate(tiny_model, monkeypatch, given, rate):
    rates = []
    monkeypatch.setattr("systems.neural.optimizer.Optimizer.step", lambda optimizer, lr: rates.append(lr))
    system = find_system("span").create({"model": tiny_model("roberta")} | given, "quick")
    system.fit(toy_task(step_limit=10))
    assert max(rates) == pytest.approx(rate) and bool(system.options.lr_layers) == ("lr" not in given)
