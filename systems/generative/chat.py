"""Asking a chat model the same thing about many passages."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from benchmark import InputError
from systems.generative.answers import TEXT_TURN
from systems.neural.batching import forward_passes
from systems.neural.memory import fits_in_memory, halved
from systems.neural.model_system import ModelSystem
from systems.neural.pieces import Tokenizer

_SLOT = "\ue000"  # a private-use character that marks where text goes in the template
MOST_AT_ONCE = 32


@dataclass(frozen=True)
class Prompt:
    """The token ids on either side of the passage."""

    before: list[int]
    after: list[int]


def chat_prompt(tokenizer: Tokenizer, instruction: str, turns: Sequence[tuple[str, str]]) -> Prompt:
    """Users' text is tokenized apart from the template, so that it cannot end a turn."""
    pretrained = tokenizer.pretrained
    if not pretrained.chat_template:
        raise InputError(f"'{pretrained.name_or_path}' is no chat model, as it has no chat template")
    # Not every template has a system turn, so the instruction opens the first of the user's.
    messages = [
        {"role": "assistant", "content": _SLOT} if turn % 2 else {"role": "user", "content": TEXT_TURN + _SLOT}
        for turn in range(2 * len(turns) + 1)
    ]
    messages[0]["content"] = f"{_SLOT}\n\n{messages[0]['content']}"
    # A hybrid model such as Qwen3 would spend its whole reply on thinking. Other templates ignore the setting.
    template = pretrained.apply_chat_template(
        messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
    )
    *parts, after = (pretrained(part, add_special_tokens=False)["input_ids"] for part in template.split(_SLOT))
    fillings = [instruction, *(text for turn in turns for text in turn), ""]
    return Prompt(
        [id for part, text in zip(parts, fillings, strict=True) for id in (*part, *tokenizer.uncut_ids(text))], after
    )


def generate(system: ModelSystem, prompt: Prompt, passages: Sequence[str]) -> list[str]:
    """Greedy replies. The part of the prompt before the passage is computed once."""
    import torch

    from systems.neural.devices import without_cudnn_attention

    endings = [[*system.tokenizer.uncut_ids(passage), *prompt.after] for passage in passages]
    replies = [""] * len(endings)

    def reply_to(batch: list[int]) -> None:
        for index, reply in zip(batch, _replies(system, prompt, shared, [endings[i] for i in batch]), strict=True):
            replies[index] = reply

    system.model.eval()
    with torch.no_grad(), without_cudnn_attention():
        shared = _shared_cache(system, prompt) if endings else None
        most_rows = MOST_AT_ONCE
        for waiting in forward_passes(endings, most_tokens := system.options.pass_tokens or 4096, most_tokens):
            while batch := waiting[:most_rows]:
                if fits_in_memory(partial(reply_to, batch)):
                    del waiting[:most_rows]
                else:
                    width = len(prompt.before) + len(endings[batch[0]])
                    most_rows = halved(len(batch) * width, width, system.device, system.monitor) // width
    return replies


def _replies(system: ModelSystem, prompt: Prompt, shared: Any, endings: Sequence[list[int]]) -> list[str]:
    """To one batch, whose first ending is the longest."""
    import torch

    tokenizer, width = system.tokenizer, len(endings[0])
    kept, moved = (prompt.before, []) if shared else ([], prompt.before)
    rows = [[*kept, *[-1] * (width - len(ending)), *moved, *ending] for ending in endings]
    ids = torch.tensor(rows, device=system.device)
    if cache := copy.deepcopy(shared):
        cache.batch_repeat_interleave(len(rows))
    output = system.model.generate(
        ids.masked_fill(ids < 0, tokenizer.pad_id),
        attention_mask=(ids >= 0).long(),
        cache=cache,
        max_new_tokens=system.options.max_new_tokens,
        do_sample=False,
        repetition_penalty=1.0,  # answers are meant to repeat the text
        pad_token_id=tokenizer.pad_id,
    )
    system.monitor.count("tokens", output.numel() - len(rows) * len(kept))
    return [tokenizer.pretrained.decode(ids, skip_special_tokens=True) for ids in output[:, ids.shape[1] :].tolist()]


def _shared_cache(system: ModelSystem, prompt: Prompt) -> Any:
    """None for a model with sliding or recurrent layers, which padding after the cached part would disturb."""
    import torch
    from transformers.cache_utils import DynamicLayer

    output = system.model.base_model(torch.tensor([prompt.before], device=system.device), use_cache=True)
    system.monitor.count("tokens", len(prompt.before))
    cache = getattr(output, "cache", None)
    layers = getattr(cache, "layers", ())
    return cache if layers and all(type(layer) is DynamicLayer for layer in layers) else None
