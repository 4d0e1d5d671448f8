"""Asking a chat model the same thing about many passages."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from benchmark import InputError
from systems.neural.batching import forward_passes
from systems.neural.model_system import ModelSystem
from systems.neural.pieces import Tokenizer

_SLOT = "\ue000"  # a private-use character that marks where text goes in the template
_MOST_AT_ONCE = 32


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
        {"role": "assistant", "content": _SLOT} if turn % 2 else {"role": "user", "content": f"Text:\n{_SLOT}"}
        for turn in range(2 * len(turns) + 1)
    ]
    messages[0]["content"] = f"{_SLOT}\n\n{messages[0]['content']}"
    template = pretrained.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    *parts, after = (pretrained(part, add_special_tokens=False)["input_ids"] for part in template.split(_SLOT))
    fillings = [instruction, *(text for turn in turns for text in turn), ""]
    return Prompt(
        [id for part, text in zip(parts, fillings, strict=True) for id in (*part, *tokenizer.uncut_ids(text))], after
    )


def generate(system: ModelSystem, prompt: Prompt, passages: Sequence[str]) -> list[str]:
    """Greedy replies. The part of the prompt before the passage is computed once."""
    import torch

    tokenizer, model = system.tokenizer, system.model.eval()
    endings = [[*tokenizer.uncut_ids(passage), *prompt.after] for passage in passages]
    replies = [""] * len(endings)
    most_tokens = system.options.pass_tokens or 4096
    passes = forward_passes(endings, most_tokens, most_tokens)
    with torch.no_grad():
        shared = _shared_cache(system, prompt) if endings else None
        for batch in (
            indices[at : at + _MOST_AT_ONCE] for indices in passes for at in range(0, len(indices), _MOST_AT_ONCE)
        ):
            width = len(endings[batch[0]])
            kept, moved = (prompt.before, []) if shared else ([], prompt.before)
            rows = [[*kept, *[-1] * (width - len(endings[index])), *moved, *endings[index]] for index in batch]
            ids = torch.tensor(rows, device=system.device)
            if cache := copy.deepcopy(shared):
                cache.batch_repeat_interleave(len(batch))
            output = model.generate(
                ids.masked_fill(ids < 0, tokenizer.pad_id),
                attention_mask=(ids >= 0).long(),
                cache=cache,
                max_new_tokens=system.options.max_new_tokens,
                do_sample=False,
                repetition_penalty=1.0,  # answers are meant to repeat the text
                pad_token_id=tokenizer.pad_id,
            )
            system.monitor.count("tokens", output.numel() - len(batch) * len(kept))
            for index, reply in zip(batch, output[:, ids.shape[1] :], strict=True):
                replies[index] = tokenizer.pretrained.decode(reply, skip_special_tokens=True)
    return replies


def _shared_cache(system: ModelSystem, prompt: Prompt) -> Any:
    """None for a model with sliding or recurrent layers, which padding after the cached part would disturb."""
    import torch
    from transformers.cache_utils import DynamicLayer

    output = system.model.base_model(torch.tensor([prompt.before], device=system.device), use_cache=True)
    system.monitor.count("tokens", len(prompt.before))
    cache = getattr(output, "cache", None)
    layers = getattr(cache, "layers", ())
    return cache if layers and all(type(layer) is DynamicLayer for layer in layers) else None
