"""A faster way through a BERT-like encoder on a CPU: a pass's texts are laid end to end, so no padding is computed.

The layers stay those of `transformers`. Only attention has to know where one text ends and the next begins.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from transformers.modeling_outputs import BaseModelOutputWithPooling

from systems.neural.freezing import FrozenOutputs, encoder_of, frozen_depth, layers_of

# In these, positions enter only through the embeddings, and every token attends to its whole text.
_BERT_LIKE = {"bert", "roberta", "xlm-roberta", "camembert", "distilbert"}
_KNOWN_CODE = ("transformers.", "torch.nn.modules.", "peft.", "systems.neural.")
_MASK_POOL = 2**22
_FEW_TOKENS = 128
_ONEDNN_LINEAR = getattr(torch.ops.mkldnn, "_linear_pointwise", None)  # as torch.compile calls it; not in every build


def can_pack(model: nn.Module) -> bool:
    """Not if a plugin has put layers or hooks of its own into the encoder, as those would expect padded rows."""
    encoder = encoder_of(model)
    if encoder is None or (config := encoder.config).model_type not in _BERT_LIKE:
        return False
    if config._attn_implementation != "sdpa" or getattr(config, "is_decoder", False):
        return False
    if encoder.is_activation_checkpointing:  # it runs the layers again later, when nothing packs
        return False
    code = (own for module in encoder.modules() for own in _code_of(module))
    return all((getattr(own, "__module__", None) or "").startswith(_KNOWN_CODE) for own in code)


def _code_of(module: nn.Module) -> list[object]:
    return [module.forward, *module._forward_hooks.values(), *module._forward_pre_hooks.values()]


@contextmanager
def packing(model: nn.Module, remembered: FrozenOutputs | None) -> Iterator[None]:
    """Inside, the model's encoder packs. It still takes and gives padded rows, so the layers around it are unaware."""
    encoder = encoder_of(model)
    encoder.forward = functools.partial(_forward, encoder, remembered)
    try:
        yield
    finally:
        del encoder.forward


def _forward(encoder: Any, remembered: FrozenOutputs | None, input_ids: Any = None, *more: Any, **inputs: Any) -> Any:
    given = {name: value for name, value in inputs.items() if value is not None}
    mask, as_object = given.pop("attention_mask", None), given.pop("return_dict", encoder.config.return_dict)
    wants_all = given.pop("output_hidden_states", encoder.config.output_hidden_states)
    is_plain = input_ids is not None and mask is not None and mask.ndim == 2 and given.keys() <= {"token_type_ids"}
    if more or not (is_plain and as_object):
        return type(encoder).forward(encoder, input_ids, *more, **inputs)

    mask, layers = mask.bool(), layers_of(encoder)

    def through(chosen: Sequence[nn.Module], rows: Any) -> list[Tensor]:
        embedded = encoder.embeddings(input_ids[rows], **{name: ids[rows] for name, ids in given.items()})
        return _Packed(mask[rows]).run(chosen, _pack(embedded, mask[rows]), wants_all)

    if remembered is not None and not wants_all and (frozen := frozen_depth(encoder)):
        tokens = torch.stack([input_ids, *given.values()], dim=-1)
        texts = (row[real].numpy().tobytes() for row, real in zip(tokens, mask, strict=True))
        keys = [(frozen, encoder.training, text) for text in texts]  # training may have another precision
        below = remembered.get(keys, mask.sum(1).tolist(), lambda rows: through(layers[:frozen], rows)[-1])
        states = _Packed(mask).run(layers[frozen:], below, wants_all)
    else:
        states = through(layers, slice(None))
    hidden: Any = tuple(_unpack(state, mask) for state in states)
    pooled = encoder.pooler(hidden[-1]) if getattr(encoder, "pooler", None) else None
    return BaseModelOutputWithPooling(hidden[-1], pooled, hidden if wants_all else None)


def _pack(rows: Tensor, mask: Tensor) -> Tensor:
    """From texts × positions × features to tokens × features."""
    tokens = rows.flatten(0, 1)
    return tokens if mask.all() else tokens.index_select(0, mask.flatten().nonzero()[:, 0])


def _unpack(tokens: Tensor, mask: Tensor) -> Tensor:
    if not mask.all():
        tokens = tokens.new_zeros(mask.numel(), tokens.shape[1]).index_copy_(0, mask.flatten().nonzero()[:, 0], tokens)
    return tokens.unflatten(0, tuple(mask.shape))


class _Packed(TorchFunctionMode):
    """Runs layers on one long row, and stands in for three of the functions that they call."""

    def __init__(self, mask: Tensor) -> None:
        super().__init__()
        self.lengths: list[int] = mask.sum(1).tolist()
        self.attentions = 0
        self.stand_ins: dict[Any, Callable[..., Tensor]] = {
            functional.scaled_dot_product_attention: self._attention,
            functional.dropout: _dropout,
            functional.linear: cpu_linear,
        }

    def run(self, layers: Sequence[nn.Module], tokens: Tensor, keeps_all: bool) -> list[Tensor]:
        """The last layer's output, after the input and the other layers' if it `keeps_all`."""
        rows = [tokens[None]]
        with self:
            for layer in layers:
                rows = [*(rows if keeps_all else ()), layer(rows[-1])]
        if self.attentions != len(layers):
            raise RuntimeError("this version of transformers would let packed texts attend to each other")
        return [row[0] for row in rows]

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.stand_ins.get(function, function)(*args, **(kwargs or {}))

    def _attention(self, query: Tensor, key: Tensor, value: Tensor, dropout_p: float, scale: float, **_: Any) -> Tensor:
        """Within each text. All are 1 × heads × tokens × features."""
        self.attentions += 1
        attended = []
        for q, k, v in zip(*(part.split(self.lengths, dim=2) for part in (query, key, value)), strict=True):
            if dropout_p:
                own = _dropout((q * scale @ k.mT).softmax(-1), dropout_p) @ v
            else:
                own = functional.scaled_dot_product_attention(q, k, v, scale=scale)
            attended.append(own.transpose(1, 2))  # as the layer wants it next
        return torch.cat(attended, dim=1).transpose(1, 2)


def _dropout(values: Tensor, p: float, training: bool = True, inplace: bool = False) -> Tensor:
    """A CPU is slow to draw random numbers, so a mask is a stretch of one long mask, from a random place."""
    size = values.numel()
    if not (training and 0 < p < 1 and size <= _MASK_POOL * 7 // 8):
        return functional.dropout(values, p, training)
    start = int(torch.randint(_MASK_POOL - size, ()))
    return (values * _long_mask(p)[start : start + size].view(values.shape)).to(values.dtype)


@functools.lru_cache(maxsize=4)
def _long_mask(p: float) -> Tensor:
    return (torch.rand(_MASK_POOL, generator=torch.Generator().manual_seed(0)) >= p) / (1 - p)


def cpu_linear(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """The usual product is slow on AMD's processors, and on few tokens, as when one sentence is tagged."""
    if bias is None or values.ndim != 3 or len(values) != 1:
        return functional.linear(values, weight, bias)
    is_plain = not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu")) and weight.dtype == torch.float32
    if is_plain and _ONEDNN_LINEAR:
        return _ONEDNN_LINEAR(values, weight, bias, "none", [], "")
    if values.shape[1] >= _FEW_TOKENS:
        return functional.linear(values, weight, bias)
    return torch.addmm(bias[:, None], weight, values[0].T).T.contiguous()[None]  # threads share this better
