"""The layers that Split-NER adds to a pretrained encoder."""

from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

from systems.splitner.spelling import ALPHABET

_CHARACTER_FEATURES, _PATTERN_FEATURES = 768, 512


class _Convolutions(nn.Module):
    """16 max-pooled filters of each width, over 50-wide embeddings of a string's characters."""

    def __init__(self, widest: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(ALPHABET, 50, padding_idx=0)
        self.filters = nn.ModuleList(nn.Conv1d(50, 16, width) for width in range(1, widest + 1))
        self.size = 16 * widest

    def forward(self, characters: Tensor) -> Tensor:
        embedded = self.embedding(characters).transpose(1, 2)
        past_the_end = (characters == 0)[:, None]  # padding must not reach the pooling
        pooled = [
            convolution(nn.functional.pad(embedded, (0, extra))).masked_fill(past_the_end, -torch.inf).amax(dim=2)
            for extra, convolution in enumerate(self.filters)
        ]
        return torch.cat(pooled, dim=1)


class SpellingTagger(nn.Module):
    """Split-NER's tagger: the encoder's output joined with character and pattern features of each piece."""

    def __init__(self, encoder: Any, tags: int, characters: bool, patterns: bool) -> None:
        super().__init__()
        self.encoder = encoder
        self.characters = (
            nn.Sequential(c := _Convolutions(5), nn.Linear(c.size, _CHARACTER_FEATURES), nn.ReLU())
            if characters
            else None
        )
        self.patterns = _Convolutions(3) if patterns else None
        if self.patterns:
            self.pattern_context = nn.LSTM(
                self.patterns.size, _PATTERN_FEATURES // 2, batch_first=True, bidirectional=True
            )
        self.dropout = nn.Dropout(0.1)
        added = (_CHARACTER_FEATURES if characters else 0) + (_PATTERN_FEATURES if patterns else 0)
        self.classifier = nn.Linear(encoder.config.hidden_size + added, tags)

    def forward(self, characters: Tensor, patterns: Tensor, spellings: Tensor, **inputs: Tensor) -> SimpleNamespace:
        """`spellings` gives each position's row in the two tables of distinct strings."""
        features = [self.encoder(**inputs).last_hidden_state]
        with torch.autocast(spellings.device.type, enabled=False):  # LSTMs train poorly in 16 bits
            if self.characters:
                features.append(nn.functional.embedding(spellings, self.characters(characters)))
            if self.patterns:
                of_pieces = nn.functional.embedding(spellings, self.patterns(patterns))
                features.append(self._in_context(of_pieces, inputs["attention_mask"].sum(dim=1).cpu()))
        return SimpleNamespace(logits=self.classifier(self.dropout(torch.cat(features, dim=-1))))

    def _in_context(self, patterns: Tensor, lengths: Tensor) -> Tensor:
        packed = nn.utils.rnn.pack_padded_sequence(patterns, lengths, batch_first=True, enforce_sorted=False)
        return nn.utils.rnn.pad_packed_sequence(self.pattern_context(packed)[0], batch_first=True)[0]
