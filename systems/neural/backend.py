"""torch, as the harness sees it."""

from dataclasses import dataclass
from typing import Any

from benchmark import Backend, InputError


@dataclass(frozen=True)
class TorchBackend(Backend):
    """A system with this backend gets a GPU if there is one."""

    imports: tuple[str, ...] = ("torch",)

    def choose_device(self, asked: str) -> str:
        import torch

        available = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
        asked = asked.lower()
        if asked == "auto":
            return next(kind for kind, count in available.items() if count)
        kind, _, index = asked.partition(":")
        if kind not in available or (index and not index.isdecimal()):
            raise InputError(f"--device {asked}: choose from auto, cpu, cuda, cuda:N, mps")
        if int(index or 0) >= available[kind]:
            raise InputError(f"--device {asked}: this machine has no such device")
        return asked if kind == "cuda" else kind

    def devices_like(self, device: str) -> list[str]:
        import torch

        return [f"cuda:{index}" for index in range(torch.cuda.device_count())] if device == "cuda" else [device]

    def count_threads(self) -> int:
        import torch

        return torch.get_num_threads()

    def use_threads(self, threads: int) -> None:
        import torch

        torch.set_num_threads(threads)

    def seed(self, seed: int) -> None:
        import torch

        torch.manual_seed(seed)

    def describe(self, device: str, options: Any) -> dict[str, str]:
        import torch

        from systems.neural.devices import choose_precision

        facts = {}
        if device != "cpu":
            facts["hardware"] = "Apple GPU" if device == "mps" else torch.cuda.get_device_name(device)
        if getattr(options, "precision", None) == "auto":
            facts["auto_precision"] = choose_precision("auto", device, training=True)
        return facts

    def peak_device_memory(self, device: str) -> int:
        import torch

        is_used = device.startswith("cuda") and torch.cuda.is_initialized()
        return torch.cuda.max_memory_allocated(device) if is_used else 0

    def release_memory(self) -> None:
        import torch

        if torch.cuda.is_initialized():
            torch.cuda.empty_cache()

    def speed(self, device: str, training: bool) -> float:
        from systems.neural.devices import time_an_encoder_layer

        return time_an_encoder_layer(device, training)


TRANSFORMERS = TorchBackend(
    (
        "torch",
        "transformers.modeling_utils",
        "transformers.models.auto.modeling_auto",
        "transformers.models.auto.tokenization_auto",
    )
)
