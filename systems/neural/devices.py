"""What suits a device: its precision, its memory, 8-bit layers on a CPU, and how fast it is."""

import copy
import functools
import gc
import re
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from benchmark import InputError
from systems.timing import timed

_SHARE_LEFT_TO_LAYERS = 0.85  # padding, dropout, the optimizer and decoding take the rest of the time

# Only CUDA's allocator raises a class of its own. cuBLAS, Apple's GPU and the CPU raise RuntimeError.
_OUT_OF_MEMORY = re.compile("out of memory|can't allocate memory|not enough memory|_ALLOC_FAILED")

_CLEAR_GAIN = 0.8  # of the time; a smaller gain could be noise, and is not worth the rounding


def choose_precision(asked: str, device: str, training: bool) -> str:
    """One of fp32, bf16 and fp16."""
    if asked == "fp16" and device == "cpu" and training:
        raise InputError("precision=fp16 cannot train on a CPU; use bf16 or fp32")
    if asked != "auto":
        return asked
    if device == "pretend":
        return "bf16"
    if device.startswith("cuda"):
        return "bf16" if torch.version.hip or torch.cuda.get_device_capability(device)[0] >= 8 else "fp16"
    # Predictions on a CPU stay in fp32, so that they do not depend on how documents are batched.
    return "bf16" if device == "cpu" and training and _cpu_has_bfloat16() else "fp32"


def _cpu_has_bfloat16() -> bool:
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def autocast(precision: str, device: str) -> torch.autocast:
    dtype = torch.float16 if precision == "fp16" else torch.bfloat16
    return torch.autocast(torch.device(device).type, dtype, enabled=precision != "fp32")


@contextmanager
def without_cudnn_attention() -> Iterator[None]:
    """cuDNN plans attention anew for each shape, which takes longer than a step, and most passes have a new one."""
    was_on = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(was_on)


def predict_heads_in_fp32(model: torch.nn.Module) -> None:
    """bfloat16 has 128 values between 4 and 8, so rival spans would tie, and the earlier one would win."""
    encoders: list[Any] = [module.base_model for module in model.modules() if hasattr(module, "base_model")]
    inside = {layer for encoder in encoders for layer in encoder.modules()}
    for layer in model.modules():
        if encoders and type(layer) is torch.nn.Linear and layer not in inside:
            layer.register_forward_hook(_again_in_fp32)


def _again_in_fp32(layer: Any, inputs: tuple[torch.Tensor, ...], output: torch.Tensor) -> torch.Tensor:
    if layer.training or output.dtype == layer.weight.dtype:
        return output
    with torch.autocast(output.device.type, enabled=False):
        return torch.nn.functional.linear(inputs[0].to(layer.weight.dtype), layer.weight, layer.bias)


def claim_device(device: str) -> None:
    if device.startswith("cuda:"):
        torch.cuda.set_device(device)  # or CUDA would also start on the first GPU


def time_an_encoder_layer(device: str, training: bool) -> float:
    """Operations a second, on a layer of BERT-base's shape and a pass of the usual size."""
    layer = torch.nn.TransformerEncoderLayer(768, 12, 3072, 0.0, "gelu", batch_first=True, device=device)
    inputs = torch.randn(8 if device == "cpu" else 64, 128, 768, device=device)
    precision, timings = choose_precision("auto", device, training), []
    for _ in range(4):
        started = time.perf_counter()
        with torch.set_grad_enabled(training), autocast(precision, device), without_cudnn_attention():
            total = layer(inputs).sum()
        if training:
            total.backward()
        total.item()  # waits for a GPU
        timings.append(time.perf_counter() - started)
    return (6 if training else 2) * 12 * 768 * inputs.numel() / min(timings) * _SHARE_LEFT_TO_LAYERS


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))


def fits_in_memory(work: Callable[[], object]) -> bool:
    """Does the work. If memory runs out, what it held is free again by the time this returns."""
    try:
        work()
        return True
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
    gc.collect()  # not before: the error's traceback holds the activations
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    return False


def must_fit(work: Callable[[], object], what: str, device: str) -> None:
    """For work that smaller passes would not shrink."""
    if not fits_in_memory(work):
        raise InputError(f"{device} has too little memory for {what}; choose a smaller model, or run fewer --jobs")


@functools.cache
def int8_is_faster() -> bool:
    """On a layer of BERT-base's shape. A CPU may lack the instructions, and a later torch the kernels."""
    from systems.neural.packing import cpu_linear

    def seconds(layer: Callable[[Tensor], Tensor], tokens: int) -> float:
        return min(timed(partial(layer, torch.randn(1, tokens, 768))) for _ in range(5))

    with torch.random.fork_rng(devices=[]), torch.no_grad(), torch.autocast("cpu", enabled=False):
        layer = nn.Linear(768, 3072)
        exact = partial(cpu_linear, weight=layer.weight, bias=layer.bias)
        try:
            rounded = _Int8Linear(layer)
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
