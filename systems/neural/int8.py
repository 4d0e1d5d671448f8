"""Predicting with 8-bit linear layers, on a CPU."""

import copy

import torch
from torch import Tensor, nn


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
    """Each token has a scale of its own, so a prediction does not depend on the rest of its batch."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        weight, scale = _quantized(layer.weight.detach())
        self.weight, self.scale, self.bias = weight.T, scale.T, layer.bias

    def forward(self, values: Tensor) -> Tensor:
        rows, scale = _quantized(values.flatten(0, -2))
        output = torch._int_mm(rows, self.weight).float().mul_(scale).mul_(self.scale)
        return (output if self.bias is None else output.add_(self.bias)).unflatten(0, values.shape[:-1])


def _quantized(rows: Tensor) -> tuple[Tensor, Tensor]:
    scale = rows.abs().amax(dim=1, keepdim=True).clamp_min(1e-12).float() / 127
    return (rows / scale).round_().to(torch.int8), scale
