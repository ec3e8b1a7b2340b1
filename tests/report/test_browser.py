"""Reports in headless Chromium, opened as files."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from dataworth.reporting.page import render
from report.finished_runs import AWKWARD, ECONOMICS, cold_start, crowded, serving, valuation

pytestmark = pytest.mark.system

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Each with the number of charts that it has.
_RUNS = {
    "value": (lambda: valuation({AWKWARD: 1, "b": 0}, {"b": 10}, economics=ECONOMICS), 6),
    "crowded": (crowded, 6),
    "coldstart": (lambda: cold_start(feature=AWKWARD), 3),
    "recommend": (lambda: serving([AWKWARD], cold_start(feature=AWKWARD)), 2),
}
_MEASURE_CHARTS = """charts => charts.map(svg => {
    const frame = svg.getBoundingClientRect(), texts = [...svg.querySelectorAll("text")];
    const scale = frame.width / svg.viewBox.baseVal.width;
    return {
        marks: [...svg.querySelectorAll("use[style*=fill]")]
            .filter(mark => mark.getBoundingClientRect().width > 3).length,
        smallest: Math.min(...texts.map(t => scale * parseFloat(getComputedStyle(t).fontSize))),
        cut_off: texts.filter(text => {
            const box = text.getBoundingClientRect();
            return box.left < frame.left - 1 || box.right > frame.right + 1;
        }).map(text => text.textContent),
    };
})"""
_OVERFLOWING = "cells => cells.filter(c => c.scrollWidth > c.clientWidth + 1).map(c => c.innerText)"


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "These tests need Chromium on the PATH."
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=_QUIET)
        yield launched
        launched.close()


@pytest.fixture(scope="module", params=_RUNS)
def report(request, tmp_path_factory):
    make, charts = _RUNS[request.param]
    path = tmp_path_factory.mktemp("reports") / f"{request.param}.html"
    path.write_text(render(make()), encoding="utf-8")
    return path.as_uri(), charts


@pytest.mark.parametrize(("width", "media"), [(1280, "screen"), (360, "screen"), (680, "print")])
def test_the_page_is_whole_legible_and_silent(browser, report, width, media):
    (address, chart_count), requests, complaints = report, [], []
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.on("request", lambda request: requests.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda message: complaints.append(message))
    page.emulate_media(media=media)
    page.goto(address)

    charts = page.eval_on_selector_all("figure svg", _MEASURE_CHARTS)
    assert len(charts) == chart_count
    for chart in charts:
        assert chart["marks"] > 0
        assert chart["smallest"] >= 8.5
        assert chart["cut_off"] == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.eval_on_selector_all("th, td", _OVERFLOWING) == []
    assert any(text.startswith(AWKWARD) for text in page.locator("tbody th").all_inner_texts())
    assert AWKWARD in page.locator("svg text").all_text_contents()
    assert page.locator("img, script").count() == 0
    assert requests == [address]
    assert complaints == []
    page.close()
