"""What suits a device: its precision, and how fast it is."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from benchmark import InputError

_SHARE_LEFT_TO_LAYERS = 0.85  # padding, dropout, the optimizer and decoding take the rest of the time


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
