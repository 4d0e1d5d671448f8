"""A model of real size with random weights, and long documents for it. Neither needs a download."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any

from benchmark import Document, Span, load_corpus
from systems.neural.pretrained import quiet_transformers

_SPECIAL_TOKENS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
_BASE = {"vocab_size": 50265, "type_vocab_size": 1, "pad_token_id": 1, "max_position_embeddings": 514}


def write_stand_in(folder: Path, architecture: str = "roberta", **shape: Any) -> Path:
    """Of RoBERTa-base's size, unless `shape` says otherwise. Its tokenizer is trained on the bundled sample."""
    import tokenizers
    import torch
    import transformers

    trained = tokenizers.ByteLevelBPETokenizer()
    texts = [document.text for document in load_corpus("sample").documents]
    trained.train_from_iterator(texts, special_tokens=_SPECIAL_TOKENS, show_progress=False)
    learnt = json.loads(trained.to_str())["model"]
    tokenizer = transformers.RobertaTokenizer(vocab=learnt["vocab"], merges=list(map(tuple, learnt["merges"])))
    longer = {"max_position_embeddings": 4098} if architecture == "longformer" else {}
    config = transformers.AutoConfig.for_model(architecture, **(_BASE | longer | shape))
    torch.manual_seed(0)
    with quiet_transformers():
        transformers.AutoModel.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def joined(documents: Sequence[Document], lengths: Sequence[int]) -> list[Document]:
    """One document for each length in words, of as many of the given ones as it takes to reach that."""
    parts, made = cycle(documents), []
    for number, length in enumerate(lengths):
        text, words = "", 0
        spans: list[Span] = []
        while words < length:
            part = next(parts)
            spans += [replace(span, start=span.start + len(text), end=span.end + len(text)) for span in part.spans]
            text, words = f"{text}{part.text}\n", words + len(part.words)
        made.append(Document(f"joined-{number}", text, spans))
    return made
