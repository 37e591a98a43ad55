"""How a large report feels in Chromium."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.made_up_grid import write_grid
from benchmarks.measure import TRAINMARK, Figure, output_of
from trainmark.analysis.stats.estimate import Estimate
from trainmark.analysis.stats.intervals import mean_interval
from trainmark.schema.files import INDEX_HTML

# The second frame begins when the first has been laid out and painted.
_PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
_CHOOSE = f"""async (select, index) => {{
    const started = performance.now();
    select.selectedIndex = index;
    select.dispatchEvent(new Event("change"));
    await {_PAINTED};
    return (performance.now() - started) / 1000;
}}"""


def large_page(rounds: int) -> Iterator[Figure]:
    """6 models, 2 precisions, 67 batch sizes and 5 worker counts are 4,020 cells."""
    config = write_grid(Path(), batch_sizes=range(8, 544, 8))
    output_of(TRAINMARK, "run", config, status=1)  # some of its cells fail
    openings, choices = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        browser.new_page().goto("about:blank")  # the browser's own start is not the page's
        for _ in range(rounds):
            with browser.new_page() as page:
                openings.append(_open(page))
                choices.append(_slowest_choice(page))
    yield Figure("a page of 4,020 cells opens in", mean_interval(openings), "s", most=2)
    yield Figure("its slowest filter, set or cleared", mean_interval(choices), "s", most=0.2)
    yield Figure("its size", Estimate(INDEX_HTML.stat().st_size / 1e6), "MB", most=10)


def _open(page: Page) -> float:
    started = time.perf_counter()
    page.goto(INDEX_HTML.absolute().as_uri())
    page.wait_for_function("document.documentElement.classList.contains('ready')")
    page.evaluate(_PAINTED)
    return time.perf_counter() - started


def _slowest_choice(page: Page) -> float:
    menus = page.locator(".choice select").all()
    menus[0].scroll_into_view_if_needed()
    return max(float(menu.evaluate(_CHOOSE, index)) for menu in menus for index in (1, 0))
