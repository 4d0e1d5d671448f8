"""The device and the libraries that a run uses."""

import functools
import pkgutil
import platform
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np
import psutil

_LIBRARIES = ("nerbench", "torch", "transformers", "tokenizers", "accelerate", "datasets", "numpy", "highspy")
_SECONDS_BETWEEN_LOOKS = 0.05


def _torch_side() -> Any:
    """Reached by import string, like a system, to keep torch out of the harness."""
    return pkgutil.resolve_name("systems.neural.devices")


def choose_device(asked: str) -> str:
    return _torch_side().choose_device(asked)


def seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    _torch_side().seed_torch(seed)


def release_memory() -> None:
    _torch_side().release_memory()


def describe_environment(device: str) -> dict[str, str]:
    environment = {"device": device, "hardware": _torch_side().describe_device(device)}
    environment["auto_precision"] = _torch_side().choose_precision("auto", device, training=True)
    environment |= {"platform": platform.platform(), "python": platform.python_version()}
    for library in _LIBRARIES:
        try:
            environment[library] = version(library)
        except PackageNotFoundError:
            environment[library] = "not installed"
    return environment


@functools.cache
def speed(device: str, training: bool) -> float:
    """The operations a second that an encoder reaches on it."""
    return _torch_side().time_an_encoder_layer(device, training)


@dataclass(frozen=True)
class Share:
    """One worker's part of the machine."""

    device: str
    threads: int


def share_out(device: str, workers: int) -> list[Share]:
    devices = _torch_side().devices_like(device)
    threads = max(_torch_side().count_threads() // workers, 1)
    return [Share(devices[number % len(devices)], threads) for number in range(workers)]


def use_threads(count: int) -> None:
    _torch_side().use_threads(count)


@contextmanager
def watching_memory(device: str) -> Iterator[dict[str, int]]:
    """On leaving, what it gave holds the most bytes in use: `main` for the whole process, and `gpu` on CUDA."""
    process, finished = psutil.Process(), threading.Event()
    peak = {"main": process.memory_info().rss}

    # The system's own high-water mark would be that of the largest run so far.
    def watch() -> None:
        while not finished.wait(_SECONDS_BETWEEN_LOOKS):
            peak["main"] = max(peak["main"], process.memory_info().rss)

    _torch_side().take_gpu_peak(device)
    (watcher := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield peak
    finally:
        finished.set()
        watcher.join()
    if gpu := _torch_side().take_gpu_peak(device):
        peak["gpu"] = gpu
