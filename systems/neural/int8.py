"""Predicting with torch's 8-bit linear layers, on a CPU where they are faster."""

import copy
import functools
import warnings
from functools import partial

import torch
from torch import Tensor, nn

from systems.timing import timed

_CLEAR_GAIN = 0.8  # of the time; a smaller gain could be noise, and is not worth the rounding


@functools.cache
def int8_is_faster() -> bool:
    """On a layer of BERT-base's shape. A CPU may lack the instructions, and a later torch the kernels."""

    def seconds(layer: nn.Module, tokens: int) -> float:
        return min(timed(partial(layer, torch.randn(tokens, 768))) for _ in range(5))

    with torch.random.fork_rng(devices=[]), torch.no_grad(), torch.autocast("cpu", enabled=False):
        exact = nn.Linear(768, 3072)
        try:
            rounded = _Int8Linear(exact)
            return all(seconds(rounded, tokens) < _CLEAR_GAIN * seconds(exact, tokens) for tokens in (32, 512))
        except (AttributeError, RuntimeError):
            return False


def int8_copy(model: nn.Module) -> nn.Module:
    """For prediction only. It shares the weights that it leaves as they are."""
    twin = copy.deepcopy(model, {id(parameter): parameter for parameter in model.parameters()})
    # Narrow output layers stay exact: they cost little, and rounding them would change answers directly.
    for name, layer in list(twin.named_modules()):
        if type(layer) is nn.Linear and _is_wide(layer):
            twin.set_submodule(name, _Int8Linear(layer).train(layer.training))
    return twin


def _is_wide(layer: nn.Linear) -> bool:
    return layer.out_features * 4 >= layer.in_features


class _Int8Linear(nn.Module):
    """torch rounds all the tokens of a pass on one scale, so an answer depends a little on its batch."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        weight, bias = layer.weight.detach(), None if layer.bias is None else layer.bias.detach()
        # With 7 bits for the weights, since a CPU without VNNI instructions overflows on 8.
        steps, zeros = weight.abs().amax(dim=1).clamp_min(1e-12) / 63, torch.zeros(len(weight), dtype=torch.long)
        with warnings.catch_warnings(action="ignore"):  # that torchao is to replace it, which is slower on a CPU
            rounded = torch.quantize_per_channel(weight, steps, zeros, 0, torch.qint8)
            self.packed = torch.ops.quantized.linear_prepack(rounded, bias)

    def forward(self, values: Tensor) -> Tensor:
        return torch.ops.quantized.linear_dynamic(values.float(), self.packed, reduce_range=False)
