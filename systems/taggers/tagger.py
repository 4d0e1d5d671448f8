"""Token classification, the thesis's baselines (4.2.2)."""

from typing import Any, ClassVar

from systems.neural.options import QUICK_TAGGING
from systems.neural.tagging import WordTagger


def _recipes(model: str, small_sibling: str | None = None, **both: Any) -> dict[str, dict[str, Any]]:
    return {"paper": {"model": model, **both}, "quick": {**QUICK_TAGGING, "model": small_sibling or model, **both}}


class Tagger(WordTagger):
    """BIO tags from a linear head on any encoder, chosen for each word independently."""

    paradigm = "token classification"
    source = "Zamai 2023, 4.2.2"
    recipes = _recipes("FacebookAI/roberta-base", "distilbert/distilroberta-base")
    reads_questions = False


class Bert(Tagger):
    """The tagger on cased BERT."""

    recipes = _recipes("google-bert/bert-base-cased", "distilbert/distilbert-base-cased")


class Roberta(Tagger):
    """The tagger on RoBERTa."""


class SecBert(Tagger):
    """The tagger on SEC-BERT, which was pretrained on financial filings."""

    recipes = _recipes("nlpaueb/sec-bert-base")


class Longformer(Tagger):
    """The tagger on Longformer, which reads 4,096 tokens at once."""

    recipes = _recipes("allenai/longformer-base-4096", batch_size=2)
    default_window: ClassVar[int] = 4096
