from hypothesis import given
from hypothesis import strategies as st

from benchmark import Span, score_spans
from benchmark.metrics import mistakes
from benchmark.metrics.mistakes import Recall, analyse, match_spans

SPANS = st.sets(
    st.builds(lambda at, n, t: Span(at, at + n, t), st.integers(0, 12), st.integers(1, 4), st.sampled_from("AB")),
    max_size=6,
)


def test_an_analysis_worked_by_hand():
    text = "Ada Lind met Bo in Oslo, then Oslo, by Rome"
    gold = [Span(0, 8, "PER"), Span(13, 15, "PER"), Span(19, 23, "LOC"), Span(30, 34, "LOC")]
    predicted = [Span(0, 3, "PER"), Span(13, 15, "LOC"), Span(19, 23, "LOC"), Span(39, 43, "LOC")]
    found = analyse([mistakes.Tested("d", text, gold, predicted, [False, False, True, True])])
    assert list(found.kinds.values()) == [1, 1, 1, 1, 1]
    assert found.confusion == {"": {"LOC": 1}, "LOC": {"": 1, "LOC": 1}, "PER": {"LOC": 1, "PER": 1}}
    assert found.recall_by_novelty == {"seen": Recall(1, 2), "unseen": Recall(0, 2)}
    assert found.recall_by_length == {"1": Recall(1, 3), "2": Recall(0, 1)}
    assert (found.partial_overlap.f1, found.unique_string.f1) == (2 / 4, 2 / 7)


@given(SPANS, SPANS)
def test_every_span_is_in_one_match_and_no_overlapping_pair_is_left(gold, predicted):
    matches = match_spans(gold, predicted)
    assert sorted(m.gold for m in matches if m.gold) == sorted(gold)
    assert sorted(m.predicted for m in matches if m.predicted) == sorted(predicted)
    assert sum(m.kind == "right" for m in matches) == score_spans([gold], [predicted]).micro.tp
    missed, spurious = ([m.gold or m.predicted for m in matches if m.kind == kind] for kind in ("missed", "spurious"))
    assert not any(a.start < b.end and b.start < a.end for a in missed for b in spurious)
    assert all(
        m.gold.start < m.predicted.end and m.predicted.start < m.gold.end for m in matches if m.gold and m.predicted
    )
