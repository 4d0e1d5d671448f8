"""Predicting with torch's 8-bit linear layers, on a CPU where they are faster."""

import copy
import functools
import warnings
from functools import partial

import torch
from torch import Tensor, nn

from systems.timing import timed


@functools.cache
def int8_is_faster() -> bool:
    """On a layer of BERT-base's shape. A CPU may lack the instructions, and a later torch the kernels."""
    with torch.random.fork_rng(devices=[]), torch.no_grad(), torch.autocast("cpu", enabled=False):
        layer, tokens = nn.Linear(768, 3072), torch.randn(32, 768)
        try:
            exact, rounded = (min(timed(partial(run, tokens)) for _ in range(7)) for run in (layer, _Int8Linear(layer)))
        except (AttributeError, RuntimeError):
            return False
    return rounded < exact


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
    """torch rounds all tokens on one scale, so each is first scaled by itself, or its batch would decide its error."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        weight, self.bias = layer.weight.detach(), layer.bias
        # With 7 bits for the weights, since a CPU without VNNI instructions overflows on 8.
        steps, zeros = _largest(weight)[:, 0] / 63, torch.zeros(len(weight), dtype=torch.long)
        with warnings.catch_warnings(action="ignore"):  # that torchao is to replace it, which is slower on a CPU
            rounded = torch.quantize_per_channel(weight, steps, zeros, 0, torch.qint8)
            self.packed = torch.ops.quantized.linear_prepack(rounded, None)

    def forward(self, values: Tensor) -> Tensor:
        scale = _largest(values)
        output = torch.ops.quantized.linear_dynamic(values / scale, self.packed, reduce_range=False).mul_(scale)
        return output if self.bias is None else output.add_(self.bias)


def _largest(rows: Tensor) -> Tensor:
    return rows.abs().amax(dim=-1, keepdim=True).clamp_min(1e-12).float()
