"""Writing the graph, its 8-bit copy, and all else that `tag.py` reads."""

import json
import logging
import shutil
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from benchmark import Document
from systems.neural.system import NeuralSystem
from systems.neural.windows import require_room


class _TagScores(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Tensor, attention_mask: Tensor, words: Tensor) -> Tensor:
        """`words` are positions in the batch's rows, laid end to end."""
        logits = self.model(input_ids=input_ids, attention_mask=attention_mask).logits
        return logits.flatten(0, 1)[words].log_softmax(-1)


class _SpanScores(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, words: Tensor, firsts: Tensor, lasts: Tensor
    ) -> Tensor:
        hidden = self.model(input_ids=input_ids, attention_mask=attention_mask)
        return self.model.score(hidden.flatten(0, 1)[words], firsts, lasts).log_softmax(-1)


def export_tagger(system: NeuralSystem, folder: Path, settings: Mapping[str, Any]) -> None:
    _export(system, _TagScores(system.model), {}, folder, settings)


def export_span_model(system: NeuralSystem, folder: Path, settings: Mapping[str, Any]) -> None:
    spans = {"firsts": torch.tensor([0, 0, 1, 2]), "lasts": torch.tensor([0, 1, 2, 2])}
    _export(system, _SpanScores(system.model), spans, folder, settings)


def _export(
    system: NeuralSystem, graph: nn.Module, more: dict[str, Tensor], folder: Path, settings: Mapping[str, Any]
) -> None:
    from onnxruntime.quantization import quantize_dynamic

    # Rows of two lengths, or the graph might take a short cut that holds only without padding.
    example = system.inputs([system.windows(Document("", text))[0] for text in ("a b c d e", "a b")])
    inputs = {name: torch.as_tensor(example[name]) for name in ("input_ids", "attention_mask")}
    inputs |= {"words": torch.tensor([1, 2, 3])} | more
    shapes = {name: dict.fromkeys(range(tensor.ndim), torch.export.Dim.DYNAMIC) for name, tensor in inputs.items()}
    logging.disable(logging.WARNING)  # the exporter and the quantizer tell of their own workings
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(graph.eval(), kwargs=inputs, dynamic_shapes=shapes, verbose=False)
            assert program
            for node in program.model.graph.all_nodes():
                node.metadata_props.clear()  # they hold stack traces, with this machine's paths
            program.save(folder / "model.onnx")
            # With 7 bits for the weights, since a CPU without VNNI instructions overflows on 8.
            quantize_dynamic(folder / "model.onnx", folder / "model.int8.onnx", per_channel=True, reduce_range=True)
    finally:
        logging.disable(logging.NOTSET)

    tokenizer, frame = system.tokenizer, system.tokenizer.frame()
    shared = {"before": frame.before, "after": frame.after, "room": require_room(frame, system.window_size)}
    shared |= {
        "pad": tokenizer.pad_id,
        "special": sorted(tokenizer.special_ids),
        "cuts_numbers": tokenizer.cuts_numbers,
    }
    (folder / "settings.json").write_text(json.dumps(shared | dict(settings)))
    tokenizer.pretrained.backend_tokenizer.save(str(folder / "tokenizer.json"))
    shutil.copyfile(Path(__file__).with_name("tag.py"), folder / "tag.py")
