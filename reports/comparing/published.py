"""Published figures, printed beside measured ones."""

from reports.comparing.rows import Row, Spread

SOURCE = "Published figures are from Zamai (2023), table 4.5: all five permutations of the whole corpus."

# Micro-F1 and macro-F1 on BUSTER.
_THESIS = {
    "bert": (Spread(0.6406, 0.0090), Spread(0.5980, 0.0123)),
    "secbert": (Spread(0.7028, 0.0090), Spread(0.7398, 0.0114)),
    "roberta": (Spread(0.7234, 0.0039), Spread(0.7558, 0.0066)),
    "longformer": (Spread(0.7124, 0.0134), Spread(0.7330, 0.0225)),
    "msqa": (Spread(0.7389, 0.0140), Spread(0.7637, 0.0161)),
}


def published_scores(row: Row) -> tuple[Spread, Spread] | None:
    corpus = row.record.corpus
    is_buster = corpus.name.lower() in ("buster", "hf:expertai/buster") and len(corpus.types) == 6
    return _THESIS.get(row.system) if is_buster and row.record.recipe == "paper" and row.amount.is_whole else None
