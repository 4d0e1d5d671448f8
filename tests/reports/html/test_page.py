import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmark import Document, Span
from tests.helpers import write_jsonl

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")

HOSTILE = "</script><img src=x onerror=alert(1)>"
GOLD = [
    Document("agreed", "We met Ada.", [Span(7, 10, "PER")]),
    Document(
        "disputed",
        f"😀 Oslo and New Harbour {HOSTILE}",
        [Span(2, 6, "<script>"), Span(11, 22, "LOC"), Span(15, 22, "LOC")],
    ),
    Document("slightly", "Eva left.", [Span(0, 3, "PER")]),
]
WORSE = [
    GOLD[0],
    Document("disputed", GOLD[1].text, [Span(2, 6, "LOC")]),
    Document("slightly", "Eva left.", [Span(0, 8, "PER")]),
]


@pytest.fixture
def page(nerbench, tmp_path):
    files = [
        write_jsonl(tmp_path / f"{name}.jsonl", d) for name, d in (("gold", GOLD), ("best", GOLD), ("a-worse", WORSE))
    ]
    nerbench("score", *files, "--out", "out")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(offline=True).new_page()
        events = []
        for event in ("pageerror", "dialog", "console"):
            page.on(event, lambda happened: events.append(happened))
        page.on("request", lambda request: request.url.startswith("http") and events.append(request.url))
        page.goto((tmp_path / "out/report.html").as_uri())
        yield page
        browser.close()
    assert events == []


def test_it_opens_offline_with_verdict_figures_and_sortable_tables(page):
    expect(page.locator("#verdict")).to_contain_text("best.jsonl has the highest micro-F1, 100.00")
    assert page.locator("img").evaluate_all("images => images.map(image => image.naturalWidth > 0)") == [True]
    table = page.locator("#table-gold-comparison")
    for first in ("best.jsonl", "a-worse.jsonl"):
        table.get_by_role("button", name="micro-F1").click()
        expect(table.locator("tbody tr").first).to_contain_text(first)


def test_the_viewer_puts_disagreements_first_and_filters_by_type_and_kind(page):
    headings = page.locator("article h3")
    expect(headings).to_have_text(["disputed: 4 disagreements", "slightly: 2 disagreements", "agreed: 0 disagreements"])
    expect(page.locator("article mark.gold").first).to_have_text("Oslo<script>")
    expect(page.locator("article").first).to_contain_text(HOSTILE)
    page.select_option("#type", label="PER")
    expect(headings).to_have_count(2)
    page.select_option("#kind", label="wrong boundary")
    expect(headings).to_have_text(["slightly: 2 disagreements"])
    expect(page.locator("article mark.kind-1")).to_have_text("Eva leftPER")
