"""The pages in a real browser."""

import shutil
from pathlib import Path

import pytest

import seldbench
from seldbench.results import leaderboard
from seldbench.results.verification import Verdict

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium or Chrome on the PATH")
HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def pages(record, tiny_run, tmp_path_factory):
    root = tmp_path_factory.mktemp("pages")
    systems = {"net10": (9, 1_000_000), "net9": (7, 20_000), HOSTILE: (5, None), "Zeta": (1, 300)}
    records = [record(name, (found, found, 1), parameters=size) for name, (found, size) in systems.items()]
    leaderboard.update(root, [Verdict(Path(), each) for each in records])
    return {"leaderboard": root / "leaderboard/index.html", "report": seldbench.report(tiny_run, out=root)}


@pytest.fixture
def opened(browser, pages):
    """Afterwards, no script may have failed and nothing else may have been asked for."""
    context, events = browser.new_context(offline=True), []

    def opened(name, width=1400):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        for kind in ("pageerror", "dialog"):
            page.on(kind, lambda event: events.append(event))
        page.on("request", lambda request: request.is_navigation_request() or events.append(request.url))
        page.goto(pages[name].as_uri())
        return page

    yield opened
    context.close()
    assert events == []


def test_headings_sort_their_own_table(opened):
    page = opened("leaderboard")
    table, other = page.locator("table").first, page.locator("table").nth(1)
    untouched = other.inner_text()

    def names(heading=None):
        if heading:
            table.get_by_role("button", name=heading).click()
        return table.locator("td:first-child").all_inner_texts()

    assert names() == ["net10", "net9", HOSTILE, "Zeta"]
    assert names("Parameters") == ["Zeta", "net9", "net10", HOSTILE]
    assert names("Parameters") == ["net10", "net9", "Zeta", HOSTILE]
    assert table.locator("[aria-sort=descending]").all_inner_texts() == ["Parameters"]
    assert names("System") == [HOSTILE, "net9", "net10", "Zeta"]
    table.get_by_role("button", name="F20").press("Enter")
    assert names() == ["Zeta", HOSTILE, "net9", "net10"]
    assert table.locator("[aria-sort]").all_inner_texts() == ["F20"]
    assert other.inner_text() == untouched


@pytest.mark.parametrize("width", [360, 1400])
@pytest.mark.parametrize(("name", "pictures"), [("leaderboard", 0), ("report", 7)])
def test_a_page_fits_the_window_and_shows_its_pictures(opened, name, pictures, width):
    page = opened(name, width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * pictures
