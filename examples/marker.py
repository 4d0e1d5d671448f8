"""SpanMarker (Aarsen 2023) as a plugin. It needs transformers 4, so run it with --env."""

import math
import tempfile

from datasets import Dataset
from span_marker import SpanMarkerModel, Trainer
from transformers import TrainerCallback, TrainingArguments

from benchmark import Range, Span, System, all_tags, library_version, option, spans_to_tags


class SpanMarker(System):
    """Classifies spans by pairs of marker tokens."""

    paradigm = "span classification"
    search_space = {"lr": Range(1e-5, 1e-4, log=True)}
    gradient_trained = True
    length_options = ("epochs",)
    reads_questions = False
    nested = "never"
    whole_words = True
    longest_span = 8

    class Options:
        model: str = option("FacebookAI/roberta-base", "a Hugging Face encoder")
        lr: float = option(5e-5, "the peak learning rate", gt=0)
        epochs: int = option(3, "passes over the training data", gt=0)
        window: int = option(256, "tokens read at once", gt=8)

    def resources(self):
        return {"span-marker": library_version("span-marker")}

    def passages(self, document):
        """Runs of words that fit the window, since SpanMarker drops what does not."""
        passages, room = [], 0
        for word, token in zip(document.words, document.tokens, strict=True):
            if token.split() == [token] and (size := len(self.model.tokenizer.tokenize(f" {token}"))):
                if size > room:
                    passages.append([])
                    room = self.model.tokenizer.model_max_length - 2
                passages[-1].append(word)
                room -= size
        return [(words, [document.text[start:end] for start, end in words]) for words in passages]

    def fit(self, task):
        tags = all_tags(kind.name for kind in task.types)
        self.model = SpanMarkerModel.from_pretrained(
            self.options.model, labels=tags, model_max_length=self.options.window, entity_max_length=self.longest_span
        )
        rows = [
            {"tokens": tokens, "ner_tags": list(map(tags.index, spans_to_tags(d.spans, *zip(*words, strict=True))))}
            for d in task.train
            for words, tokens in self.passages(d)
        ]

        class Progress(TrainerCallback):
            def on_step_end(self, args, state, control, **more):
                task.monitor.count("steps")
                task.monitor.progress(state.global_step, state.max_steps)

        with tempfile.TemporaryDirectory() as folder:
            settings = TrainingArguments(
                folder,
                learning_rate=self.options.lr,
                max_steps=task.step_limit or self.options.epochs * math.ceil(len(rows) / 8),
                seed=task.seed,
                use_cpu=task.device == "cpu",
                save_strategy="no",
                report_to="none",
                disable_tqdm=True,
            )
            Trainer(self.model, settings, Dataset.from_list(rows), callbacks=[Progress]).train()

    def predict(self, documents):
        passages = [self.passages(document) for document in documents]
        found = iter(self.model.predict([tokens for own in passages for _, tokens in own], batch_size=8))
        return [
            [
                Span(words[e["word_start_index"]][0], words[e["word_end_index"] - 1][1], e["label"], e["score"])
                for words, _ in own
                for e in next(found)
            ]
            for own in passages
        ]

    def save(self, folder):
        self.model.save_pretrained(folder, safe_serialization=True)

    def load(self, folder):
        self.model = SpanMarkerModel.from_pretrained(str(folder)).to(self.device)
