"""The counting head of `countqa`."""

from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn


class CountingQA(nn.Module):
    """A QA model that also counts its answers, from the first token and an attention-pooled summary."""

    def __init__(self, qa_model: Any, max_spans: int) -> None:
        super().__init__()
        width = qa_model.config.hidden_size
        self.qa_model = qa_model
        self.attention = nn.Linear(width, 1)
        self.count = nn.Sequential(
            nn.Linear(2 * width, width), nn.GELU(), nn.LayerNorm(width), nn.Linear(width, max_spans + 1)
        )

    def forward(self, **inputs: Tensor) -> SimpleNamespace:
        output = self.qa_model(**inputs, output_hidden_states=True)
        hidden, mask = output.hidden_states[-1], inputs["attention_mask"]
        weights = self.attention(hidden).masked_fill(mask[..., None] == 0, -torch.inf).softmax(dim=1)
        counts = self.count(torch.cat([hidden[:, 0], (weights * hidden).sum(dim=1)], dim=-1))
        return SimpleNamespace(start_logits=output.start_logits, end_logits=output.end_logits, count_logits=counts)
