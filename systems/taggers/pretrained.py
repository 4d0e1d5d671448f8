"""An existing token-classification checkpoint, used as it is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from benchmark import (
    Document,
    EntityType,
    InputError,
    Span,
    Task,
    Timing,
    Workload,
    find_type,
    in_plain_words,
    option,
    parse_tag,
    unknown,
)
from systems.neural.options import EncoderOptions
from systems.neural.tagging import WordTagger

if TYPE_CHECKING:
    import torch


class Pretrained(WordTagger):
    """Any token-classification checkpoint, not trained further, with its types mapped to the corpus's."""

    paradigm = "token classification, untrained"
    source = "the checkpoint's authors"
    recipes = {"paper": {"model": "dslim/bert-base-NER"}, "quick": {"model": "dslim/bert-base-NER"}}
    trains = False
    gradient_trained = False
    deterministic = True
    reads_questions = False

    @dataclass(frozen=True)
    class Options(EncoderOptions):
        types: str = option("", "the model's types to the corpus's, as in ORG=group,MISC=product; like names match")

    @cached_property
    def tags(self) -> list[str]:
        return [tag for _, tag in sorted(self.config.id2label.items())]

    @cached_property
    def mapping(self) -> dict[str, str]:
        theirs = sorted({parse_tag(tag)[1] for tag in self.tags} - {""})
        ours = [kind.name for kind in self.types]
        by_words = {in_plain_words(name): name for name in ours}
        mapping = {name: match for name in theirs if (match := by_words.get(in_plain_words(name)))}
        for pair in filter(str.strip, self.options.types.split(",")):
            source, _, target = map(str.strip, pair.partition("="))
            if not (source_type := find_type(source, theirs)):
                raise unknown("type of the model", source, theirs)
            if not (target_type := find_type(target, ours)):
                raise unknown("type of the corpus", target, ours)
            mapping[source_type] = target_type
        if not mapping:
            raise InputError(
                f"none of the model's types ({', '.join(theirs)}) is one of the corpus's; "
                f"map them, as in --set pretrained.types={theirs[0]}={ours[0]}"
            )
        return mapping

    def build_model(self) -> torch.nn.Module:
        if not any(name.endswith("ForTokenClassification") for name in self.config.architectures or ()):
            raise InputError(f"'{self.options.model}' has no trained token-classification head")
        return self.pretrained("AutoModelForTokenClassification")

    def check(self, types: Sequence[EntityType]) -> None:
        super().check(types)
        _ = self.mapping

    def workload(self, task: Task, test: Sequence[Document]) -> Workload:
        return Workload(0, 0, self.count_tokens(test), self.parameters)

    def time_work(self, task: Task, test: Sequence[Document]) -> Timing:
        return super().time_work(replace(task, train=[], validation=[]), test)

    def fit(self, task: Task) -> None:
        self.set_up(task)
        pairs = ", ".join(f"{source} as {target}" for source, target in self.mapping.items())
        task.monitor.note(f"not trained here; reads {pairs}")

    def predict(self, documents: Sequence[Document]) -> list[list[Span]]:
        return [
            [replace(span, type=self.mapping[span.type]) for span in spans if span.type in self.mapping]
            for spans in super().predict(documents)
        ]

    def out_of_reach(self, document: Document) -> dict[Span, str]:
        unmapped = [span for span in document.spans if span.type not in self.mapping.values()]
        return super().out_of_reach(document) | dict.fromkeys(unmapped, "of a type that the model lacks")
