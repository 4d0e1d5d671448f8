"""Cheaper stand-ins for the parts of a model that are slow on a CPU."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn


def use_bulk_dropout(model: nn.Module) -> None:
    _replace_layers(model, nn.Dropout, lambda layer: _BulkDropout(layer.p))


def int8_copy(model: nn.Module) -> nn.Module:
    """For prediction only. It shares the weights that it leaves as they are."""
    twin = copy.deepcopy(model, {id(parameter): parameter for parameter in model.parameters()})
    # Narrow output layers stay exact: they cost little, and rounding them would change answers directly.
    _replace_layers(twin, nn.Linear, lambda layer: _Int8Linear(layer) if _is_wide(layer) else layer)
    return twin


def _is_wide(layer: nn.Linear) -> bool:
    return layer.out_features * 4 >= layer.in_features


def _replace_layers(model: nn.Module, kind: type[nn.Module], stand_in: Callable[..., nn.Module]) -> None:
    for name, layer in list(model.named_modules()):
        if type(layer) is kind:
            model.set_submodule(name, stand_in(layer).train(layer.training))


class _BulkDropout(nn.Dropout):
    """Draws 16 random bits a value in bulk, where torch draws a double at a time on one thread."""

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or self.p in (0, 1):
            return super().forward(values)
        generator = np.random.SFC64(int(torch.randint(2**62, ())))
        noise = generator.random_raw(values.numel() // 4 + 1).view(np.uint16)[: values.numel()]
        kept = torch.from_numpy((noise >= round(self.p * 2**16)).view(np.uint8)).view(values.shape)
        return values * kept.to(values.dtype).div_(1 - self.p)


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
