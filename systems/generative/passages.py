"""Cutting documents into passages for a prompt, and choosing those that it shows as examples."""

import random
from collections.abc import Sequence
from itertools import islice, zip_longest

from benchmark import Document
from systems.generative.answers import passage_of
from systems.passage_edges import passage_edges


def cut_into_passages(document: Document, most_words: int) -> list[tuple[int, Document]]:
    """Each with its offset."""
    text, words = document.text, [(start, end) for start, end in document.words if document.text[start:end].strip()]
    passages = []
    for first, stop in passage_edges(text, words, lambda first: first + most_words):
        offset = words[first][0]
        passage = passage_of(document, offset, words[stop - 1][1])
        own_words = [(start - offset, end - offset) for start, end in words[first:stop]]
        passages.append((offset, Document(passage.id, passage.text, passage.spans, own_words)))
    return passages


def covering_examples(passages: Sequence[Document], count: int) -> list[Document]:
    """One of each type in turn, then one without a mention. The seed plays no part, so no seed pays again."""
    shuffled = random.Random(0).sample(passages, len(passages))
    types = sorted({span.type for passage in passages for span in passage.spans})
    queues = [[p for p in shuffled if any(span.type == name for span in p.spans)] for name in types]
    queues.append([passage for passage in shuffled if not passage.spans])
    in_turn = (passage for turn in zip_longest(*queues) for passage in turn if passage is not None)
    return list(islice({passage.text: passage for passage in in_turn}.values(), count))


def similar_examples(passages: Sequence[Document], texts: Sequence[str], count: int) -> list[list[Document]]:
    """For each text the nearest passages by TF-IDF of character n-grams, with the very nearest last."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.neighbors import NearestNeighbors

    passages = list({passage.text: passage for passage in passages}.values())
    if not (passages and texts and count):
        return [[] for _ in texts]
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), sublinear_tf=True)
    index = NearestNeighbors(metric="cosine").fit(vectorizer.fit_transform([passage.text for passage in passages]))
    nearest = index.kneighbors(vectorizer.transform(texts), min(count, len(passages)), return_distance=False)
    return [[passages[number] for number in reversed(row)] for row in nearest]
