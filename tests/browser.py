"""A report in Chromium."""

import csv
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from project import require

_DISABLED_FEATURES = [
    # Each window would start processes for its address bar, which cost three times as much as a report.
    *("InitialWebUI", "WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "SpareRendererForSitePerProcess"),
    # This list replaces Playwright's, of which these would use the network, or delay input to a new page.
    *("MediaRouter", "OptimizationHints", "NetworkTimeServiceQuerying", "AimEnabled", "PreconnectToSearch"),
    *("LensOverlay", "PaintHolding"),
]
_FLAGS = [
    "--disable-gpu",
    "--disable-software-rasterizer",
    f"--disable-features={','.join(_DISABLED_FEATURES)}",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
# The second frame begins when the first has been laid out and painted.
_PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
# The texts whose contrast with their ground is below WCAG's 4.5.
_FAINT_TEXTS = """() => {
    const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
    const linear = (value) => (value <= 10 ? value / 3294 : ((value / 255 + 0.055) / 1.055) ** 2.4);
    const light = ([r, g, b]) => 0.05 + 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b);
    const ground = (node) => {
        const colour = channels(getComputedStyle(node).backgroundColor);
        return colour[3] === 0 ? ground(node.parentElement) : colour;
    };
    const hasText = (node) => [...node.childNodes].some((child) => child.data?.trim());
    return [...document.querySelectorAll("body *")].filter((node) => {
        if (!hasText(node) || !node.getClientRects().length) return false;
        const { color, fill } = getComputedStyle(node);
        const ratio = light(channels(node instanceof SVGElement ? fill : color)) / light(ground(node));
        return Math.max(ratio, 1 / ratio) < 4.5;
    }).map((node) => node.textContent);
}"""


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    require(path, "Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_FLAGS)


@contextmanager
def opened(browser, address, width=1200, **options):
    """Fails if the page has complained, or has asked for anything but itself."""
    page, events = browser.new_page(viewport={"width": width, "height": 800}, **options), []
    page.on("request", lambda request: request.url.startswith("blob:") or events.append(request.url))
    for trouble in ("console", "pageerror", "dialog"):
        page.on(trouble, lambda event: events.append(event))
    page.goto(address)
    if options.get("java_script_enabled", True):
        page.wait_for_selector("html.ready")
    yield page
    page.close()
    assert set(events) == {address.partition("#")[0]}


def choose(page, **choices):
    for name, text in choices.items():
        page.get_by_label(name.replace("_", " "), exact=True).select_option(label=str(text))


def table(page, selector="table.data"):
    """The rows in sight, by their headings."""
    header, *rows = page.locator(f"{selector} tr:visible").evaluate_all(
        "rows => rows.map(row => [...row.cells].filter(cell => cell.offsetWidth).map(cell => cell.innerText))"
    )
    return [{" ".join(a.split()): " ".join(b.split()) for a, b in zip(header, r, strict=True)} for r in rows]


def downloaded(page, benchmark=".benchmark"):
    with page.expect_download() as download:
        page.locator(benchmark).get_by_role("button", name="Download CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def settle(page):
    page.evaluate(_PAINTED)


def is_in_view(locator):
    """Whether two opposite corners are on the screen, and nothing has cut them off or covers them."""
    return locator.evaluate("""node => {
        const { left, top, right, bottom } = node.getClientRects()[0];
        const corners = [[left + 2, top + 2], [right - 2, bottom - 2]];
        return corners.every(([x, y]) => node.contains(document.elementFromPoint(x, y)));
    }""")


def scroll_to(locator, top=0):
    """Scroll the page, and nothing in it, until the element is so far below the top of the screen."""
    locator.evaluate("(node, top) => scrollBy(0, node.getBoundingClientRect().top - top)", top)
    settle(locator.page)


def assert_readable(page):
    """Check that the page is no wider than the screen, and has no faint text in light or in dark mode."""
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate(_FAINT_TEXTS) == []
