"""Tables and figures in their written forms, made again only when a run that they show has changed."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar
from urllib.parse import quote

from benchmark.hashing import hash_value
from benchmark.store.cache import Cache
from benchmark.store.contents import MissingRun
from benchmark.store.predictions import FinishedRun
from benchmark.store.stored import StoredRun
from reports import escaping, sections
from reports.comparing.comparisons import Comparison, TestSet
from reports.comparing.described import describe_comparison
from reports.comparing.overall import Overall, describe_overall, overall_verdict
from reports.figures.picture import Picture
from reports.html.page import table_html
from reports.tables.overall import overall_table
from reports.tables.scores import comparison_table
from reports.tables.table import Table

T = TypeVar("T")


@dataclass(frozen=True)
class Part:
    """A table or a figure."""

    name: str
    caption: str
    markdown: str
    latex: str = ""
    html: str = ""
    images: dict[str, str] = field(default_factory=dict)  # of a figure, in base64 by extension

    def files(self) -> dict[str, bytes]:
        if self.images:
            return {f"figures/{self.name}.{kind}": base64.b64decode(image) for kind, image in self.images.items()}
        return {f"tables/{self.name}.md": self.markdown.encode(), f"tables/{self.name}.tex": self.latex.encode()}


@dataclass(frozen=True)
class Section:
    title: str
    shown: Sequence[Part]
    details: Sequence[Part] = ()  # folded away, or only linked to


class PartMaker:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._hashes: dict[Comparison, str] = {}
        self.used: set[str] = set()  # the owners of cache entries

    def described(self, comparison: Comparison) -> dict[str, Any]:
        return self._cached([comparison], "described", lambda: describe_comparison(comparison))

    def verdict(self, comparison: Comparison) -> str:
        return self.described(comparison)["verdict"]

    def plain_table(self, comparison: Comparison) -> str:
        return self._cached([comparison], "plain", lambda: comparison_table(comparison).plain())

    def summed_up(self, overall: Overall) -> dict[str, Any]:
        """Its `systems` as JSON values and, if there are any, its `verdict` and plain `table`."""

        def make() -> dict[str, Any]:
            if not overall.averages:
                return {"systems": []}
            table = overall_table(overall).plain()
            return {"systems": describe_overall(overall), "verdict": overall_verdict(overall), "table": table}

        return self._cached(overall.comparisons, "overall", make)

    def make_sections(self, test_sets: Sequence[TestSet], overalls: Sequence[Overall]) -> list[Section]:
        made = [self._section(test_set) for test_set in test_sets]
        if across := [p for own in overalls for p in self._parts(own.comparisons, sections.across_corpora, own)]:
            made.insert(0, Section("All corpora", across))
        return made

    def _section(self, test_set: TestSet) -> Section:
        shown, details = self._parts(test_set.comparisons, sections.across_budgets, test_set), []
        for comparison in test_set.comparisons:
            shown += self._parts([comparison], sections.of_comparison, comparison)
            details += self._parts([comparison], sections.of_each_row, comparison)
        return Section(test_set.title, shown + self._parts(test_set.comparisons, sections.of_corpus, test_set), details)

    def _parts(self, shown: Sequence[Comparison], items_of: Callable[[T], sections.Items], subject: T) -> list[Part]:
        def make() -> list[dict[str, Any]]:
            return [asdict(_written(item)) for item in items_of(subject) if item]

        return [Part(**fields) for fields in self._cached(shown, items_of.__name__, make)]

    def _cached(self, shown: Sequence[Comparison], kind: str, make: Callable[[], Any]) -> Any:
        for comparison in shown:
            if comparison not in self._hashes:
                self._hashes[comparison] = _hash_comparison(comparison)
        self.used.add(owner := hash_value([self._hashes[comparison] for comparison in shown]))
        return self._cache.get(owner, kind, make)


def _written(item: Table | Picture) -> Part:
    if isinstance(item, Table):
        return Part(item.name, item.caption, item.markdown(), item.latex(), table_html(item))
    images = {extension: base64.b64encode(content).decode() for extension, content in item.files.items()}
    markdown = f"![{escaping.markdown(item.caption)}](figures/{quote(item.name)}.png)"
    return Part(item.name, item.caption, markdown, images=images)


def _hash_comparison(comparison: Comparison) -> str:
    """Of all that its tables and figures are made from."""

    def of_run(run: FinishedRun) -> list[str]:
        assert isinstance(run, StoredRun)
        return [run.digest, run.marks.model_dump_json(exclude={"data_version"})]

    def of_missing(run: MissingRun) -> list[str]:
        return [run.status, run.reason, run.record.title if run.record else ""]

    rows = [
        [comparison.file_names[row], [*map(of_run, row.runs)], [*map(of_missing, row.missing)]]
        for row in comparison.rows
    ]
    return hash_value([comparison.stem, comparison.title, rows, [*map(of_missing, comparison.absent)]])
