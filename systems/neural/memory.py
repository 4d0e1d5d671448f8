"""Going on with smaller forward passes when the device runs out of memory."""

import gc
import logging
import re
from collections.abc import Callable

from benchmark import InputError, Monitor

log = logging.getLogger("nerbench")

# Only CUDA's allocator raises a class of its own. cuBLAS, Apple's GPU and the CPU raise RuntimeError.
_OUT_OF_MEMORY = re.compile("out of memory|can't allocate memory|not enough memory|_ALLOC_FAILED")


def is_out_of_memory(error: BaseException) -> bool:
    import torch

    return isinstance(error, torch.OutOfMemoryError | MemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))


def fits_in_memory(work: Callable[[], object]) -> bool:
    """Does the work. If memory runs out, what it held is free again by the time this returns."""
    import torch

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


def halved(tokens: int, width: int, device: str, monitor: Monitor) -> int:
    """The size to try after a pass of this many tokens, in rows of this width, did not fit."""
    if tokens < 2 * width:
        raise InputError(
            f"{device} has too little memory for a single window of {width:,} tokens; "
            "choose a smaller window or model, or run fewer --jobs"
        )
    log.warning(f"{device} ran out of memory on {tokens:,} tokens at once; going on with {tokens // 2:,}")
    monitor.note("ran out of memory and went on in smaller passes, which costs time")
    return tokens // 2
