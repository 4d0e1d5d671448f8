"""What suits a device: its precision, and how fast it is."""

import time

import torch

from benchmark import InputError

_SHARE_LEFT_TO_LAYERS = 0.85  # padding, dropout, the optimizer and decoding take the rest of the time


def choose_precision(asked: str, device: str, training: bool) -> str:
    """One of fp32, bf16 and fp16."""
    if asked == "fp16" and device == "cpu" and training:
        raise InputError("precision=fp16 cannot train on a CPU; use bf16 or fp32")
    if asked != "auto":
        return asked
    if device.startswith("cuda"):
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    # Predictions on a CPU stay in fp32, so that they do not depend on how documents are batched.
    return "bf16" if device == "cpu" and training and _cpu_has_bfloat16() else "fp32"


def _cpu_has_bfloat16() -> bool:
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def autocast(precision: str, device: str) -> torch.autocast:
    dtype = torch.float16 if precision == "fp16" else torch.bfloat16
    return torch.autocast(torch.device(device).type, dtype, enabled=precision != "fp32")


def claim_device(device: str) -> None:
    if torch.device(device).index is not None:
        torch.cuda.set_device(device)  # or CUDA would also start on the first GPU


def time_an_encoder_layer(device: str, training: bool) -> float:
    """Operations a second, on a layer of BERT-base's shape and a pass of the usual size."""
    layer = torch.nn.TransformerEncoderLayer(768, 12, 3072, 0.0, "gelu", batch_first=True, device=device)
    inputs = torch.randn(8 if device == "cpu" else 64, 128, 768, device=device)
    timings = []
    for _ in range(4):
        started = time.perf_counter()
        with torch.set_grad_enabled(training), autocast(choose_precision("auto", device, training), device):
            total = layer(inputs).sum()
        if training:
            total.backward()
        total.item()  # waits for a GPU
        timings.append(time.perf_counter() - started)
    return (6 if training else 2) * 12 * 768 * inputs.numel() / min(timings) * _SHARE_LEFT_TO_LAYERS
