from benchmark import Document, Span
from systems.classical.gazetteer import Gazetteer
from tests.helpers import toy_task


def test_it_takes_the_longest_match_of_whole_words_by_its_most_frequent_type():
    seen = [("York", "PER"), ("York", "LOC"), ("York", "LOC"), ("York Minster", "PER")]
    system = Gazetteer()
    system.fit(toy_task(train=[Document(name, name, [Span(0, len(name), kind)]) for name, kind in seen]))
    assert system.predict([Document("d", "York Minster, Yorkshire, York")]) == [
        [Span(0, 12, "PER"), Span(25, 29, "LOC")]
    ]
