"""Likely label errors, from models that had not seen the document, and from the other uses of a string."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from benchmark.documents import Document, Span
from benchmark.metrics.strings import UNLABELLED, StringUses, string_of

Kind = Literal["missing", "wrong type", "wrong boundary", "spurious"]

# Set by judgement; tests/accuracy/audit.py measures the result.
_WITHOUT_A_SCORE = 0.6  # the confidence of a system that gives none
_MODELS_WEIGH = 2  # as much as so many other uses of the string
_TRUST: dict[Kind, float] = {"missing": 1, "wrong type": 1, "wrong boundary": 0.6, "spurious": 0.7}
_LEAST_SCORE = 0.2


@dataclass(frozen=True)
class Suspect:
    document: Document
    kind: Kind
    labelled: Sequence[Span]  # what the fix would remove
    proposed: Span | None  # and what it would add
    score: float  # from 0 to 1, for ranking; it is no probability
    found_by: Mapping[str, float | None]  # the systems that predict the proposed span, with their confidence
    agreeing: int  # other uses of the string that are labelled as the fix has it
    other_uses: int

    @property
    def span(self) -> Span:
        return self.proposed or self.labelled[0]


def find_suspects(documents: Sequence[Document], predicted: Mapping[str, Sequence[Sequence[Span]]]) -> list[Suspect]:
    """The likeliest first, and one for each place. `predicted` has each system's spans for each document."""
    uses, suspects = StringUses(documents), []
    for at, document in enumerate(documents):
        found_by: dict[Span, dict[str, float | None]] = defaultdict(dict)
        for system, spans in predicted.items():
            for span in spans[at]:
                found_by[span][system] = span.score
        kept: list[Suspect] = []
        possible = _possible(document, dict(found_by), len(predicted), uses, uses.unlabelled[at])
        for suspect in sorted(possible, key=lambda suspect: -suspect.score):
            if suspect.score >= _LEAST_SCORE and not any(_overlap(suspect.span, other.span) for other in kept):
                kept.append(suspect)
        suspects += kept
    return sorted(suspects, key=lambda suspect: -suspect.score)


def _possible(
    document: Document,
    found_by: Mapping[Span, Mapping[str, float | None]],
    systems: int,
    uses: StringUses,
    unlabelled: Sequence[Span],
) -> Iterator[Suspect]:
    here = {(span.start, span.end): span.type for span in (*unlabelled, *document.spans)}

    def elsewhere(span: Span) -> Counter[str]:
        own = [here[span.start, span.end]] if (span.start, span.end) in here else []
        return uses.counts.get(string_of(document, span), Counter()) - Counter(own)

    def support(span: Span) -> float:
        return sum(_WITHOUT_A_SCORE if s is None else s for s in found_by.get(span, {}).values()) / systems

    def suspect(kind: Kind, labelled: Sequence[Span], proposed: Span | None, belief: float) -> Suspect:
        others = elsewhere(proposed or labelled[0])
        agreeing = others[proposed.type if proposed else UNLABELLED]
        score = _TRUST[kind] * _combined(belief, agreeing, others.total())
        found = found_by.get(proposed, {}) if proposed else {}
        return Suspect(document, kind, labelled, proposed, score, found, agreeing, others.total())

    proposals = set(found_by)
    for span in (*unlabelled, *document.spans):
        if usual := elsewhere(span).most_common(1):
            proposals.add(Span(span.start, span.end, usual[0][0]))
    for span in sorted(proposals - set(document.spans)):
        same = [gold for gold in document.spans if (gold.start, gold.end) == (span.start, span.end)]
        touched = same or [gold for gold in document.spans if _overlap(gold, span)]
        if span.type != UNLABELLED:
            kind: Kind = "wrong type" if same else "wrong boundary" if touched else "missing"
            yield suspect(kind, touched, span, support(span))
        elif same:  # a model misses many true mentions, so its silence is weak evidence
            is_seen = any(_overlap(span, found) for found in found_by)
            yield suspect("spurious", same, None, 0 if is_seen else 0.5)


def _combined(belief: float, agreeing: int, other_uses: int) -> float:
    """The mean of the models' belief, and of that belief once the string's other uses have been counted in."""
    return (belief + (_MODELS_WEIGH * belief + agreeing) / (_MODELS_WEIGH + other_uses)) / 2


def _overlap(one: Span, other: Span) -> bool:
    return one.start < other.end and other.start < one.end
