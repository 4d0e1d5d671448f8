from benchmark import Span, System
from systems.gazetteer import Gazetteer


class A(Gazetteer):
    def fit(self, task):
        super().fit(task)
        task.monitor.record(1, loss=float("nan"))


class B(System):
    def predict(self, documents):
        return [[Span(0, 2, "PER")] for _ in documents]
