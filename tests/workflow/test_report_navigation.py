"""How a reader moves through a report: filters, sorting, links, Back, and comparisons on a phone."""

import json
import shutil

import pytest
from playwright.sync_api import expect

from benchmarks.made_up_grid import write_grid
from browser import assert_readable, choose, is_in_view, opened, scroll_to, settle, table
from project import RATE, Project

pytestmark = pytest.mark.browser
LONG_NAMES = ["x" * 300, ("some words " * 30)[:300]]
# They differ only behind the place where a comparison cuts a long value.
LONG_VALUES = ["y" * 100 + "1", "y" * 100 + "2"]
CELLS, CHANGES = "#benchmark-1 table.data", "table.changes"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """A grid and two benchmarks with long names, against a baseline. Some cells are slower, and one broke."""
    project = Project(tmp_path_factory.mktemp("navigation"))
    (grid,) = json.loads(write_grid(project.folder, (32,), (1, 2, 8)).read_text())["benchmarks"]
    long = [
        {"name": name, "logs": f"long{number}/{{p}}-{{repeat}}.log", "metrics": RATE}
        for number, name in enumerate(LONG_NAMES)
    ]
    for number in range(len(long)):
        (project / f"long{number}").mkdir()
        for value in LONG_VALUES:
            for repeat in (1, 2):
                (project / f"long{number}/{value}-{repeat}.log").write_text(f"rate {1000 + number + repeat}")
    project.configure(grid, *long)
    project.measure(passes=False)
    shutil.copy(project / "reports/runs.csv", project / "base.csv")
    for log in project.folder.glob("*/*.log"):
        factor = 0.8 if log.name.startswith(("bert-bf16", "y")) else 1.001
        log.write_text(f"rate {float(log.read_text().split()[1]) * factor}\n")
    for log in project.folder.glob("old/vit-fp32-b32-2gpu-*"):
        log.write_text("no rate\n")
    project.configure(grid, *long, baseline="base.csv")
    project.measure(passes=False)
    return project


@pytest.fixture(scope="module")
def address(report):
    return (report / "reports/index.html").as_uri()


@pytest.fixture
def page(browser, address):
    with opened(browser, address) as found:
        yield found


def sort(page, selector, heading):
    page.locator(selector).get_by_role("button", name=heading, exact=True).click()


def top(page, selector):
    return page.locator(selector).bounding_box()["y"]


def view(page):
    """Return all that an address stands for."""
    settle(page)
    tables = [table(page, each) for each in (CHANGES, "#benchmark-1 .scroll:visible table")]
    return page.url, tables, page.locator("dialog[open] h2").all_inner_texts()


def test_a_filter_leaves_the_table_or_the_plot_where_the_reader_had_it(page):
    scroll_to(page.locator(CELLS), top=300)
    heights = set()
    for choice in ({"model": "bert"}, {"workers": 8}, {"model": "all"}, {"workers": "all"}):
        choose(page, **choice)
        settle(page)
        heights.add(page.locator("#benchmark-1 .charts").bounding_box()["height"])
        assert top(page, CELLS) == pytest.approx(300, abs=1)
    assert max(heights) - min(heights) > 800

    # The reader is at the last rows, and the shorter table ends above the screen.
    scroll_to(page.locator(CELLS), top=-300)
    choose(page, model="vit", workers=1)
    assert all(map(is_in_view, page.locator(f"{CELLS} a:visible").all()))

    choose(page, workers="all", model="all")
    plot = "#benchmark-1 figure[data-name=scaling]"
    scroll_to(page.locator(plot), top=120)
    choose(page, precision="bf16")
    assert top(page, plot) == pytest.approx(120, abs=1)


@pytest.mark.parametrize(
    ("selector", "heading"), [(CELLS, "total throughput (samples/s)"), (CHANGES, "new samples/s")]
)
def test_sorting_shows_the_new_first_rows_and_the_address_has_the_order(page, browser, selector, heading):
    scroll_to(page.locator(selector), top=700)
    page.locator(selector).evaluate("table => (table.parentElement.scrollTop = 500)")
    for is_descending in (False, True):
        sort(page, selector, heading)
        values = [
            float(text.split()[0].replace(",", "")) for row in table(page, selector) if (text := row[heading])
        ]
        assert values == sorted(values, reverse=is_descending)
        assert all(map(is_in_view, page.locator(f"{selector} tbody a:visible").all()[:3]))
    with opened(browser, page.url) as colleagues:
        assert table(colleagues, selector) == table(page, selector)
        assert is_in_view(colleagues.locator(f"{selector} tbody a:visible").first)


def test_a_link_to_a_heading_shows_it_and_keeps_the_filter(page, browser):
    choose(page, model="bert")
    page.locator("#findings a[href='#benchmark-2']").click()
    assert is_in_view(page.locator("#benchmark-2 h2"))
    page.evaluate("location.hash = 'benchmark-1-checks&grid.model=bert'")  # below the filters, which stick
    with opened(browser, page.url) as colleagues:
        for each in (page, colleagues):
            assert top(each, "#benchmark-1 .choice") <= 0
            assert is_in_view(each.locator("#benchmark-1-checks"))
    page.go_back()
    settle(page)
    assert is_in_view(page.locator("#benchmark-2 h2"))
    assert page.url.endswith("#benchmark-2&grid.model=bert")
    assert {row["model"] for row in table(page, CELLS)} == {"bert"}


def test_back_forward_and_a_reload_restore_each_view(page, address):
    steps = [
        lambda: choose(page, model="vit"),
        lambda: sort(page, CELLS, "speedup (x)"),
        lambda: sort(page, CHANGES, "cell"),
        lambda: page.locator(f"{CELLS} td.number").first.click(),
        lambda: page.keyboard.press("Escape"),
        lambda: choose(page, view="pivot table"),
        lambda: page.locator("table.pivot a").first.click(),
    ]
    views = [view(page)]
    for step in steps:
        step()
        views.append(view(page))
        assert views[-1][1:] != views[-2][1:]
    scrolled = page.evaluate("scrollY")
    page.reload()
    page.wait_for_selector("html.ready")
    assert (view(page), page.evaluate("scrollY")) == (views[-1], scrolled)
    for expected in reversed(views[:-1]):
        page.go_back()
        assert view(page) == expected
    assert page.url == address
    for expected in views[1:]:
        page.go_forward()
        assert view(page) == expected
    assert page.evaluate("scrollY") == scrolled


def test_a_row_of_a_comparison_opens_both_sides_and_leads_to_its_cell(page, browser, report):
    row = page.locator(f"{CHANGES} tbody tr", has_text="workers=8").filter(has_text="slower")
    row.locator("td.number").first.click()
    new = report.value("throughput", model="bert", precision="bf16", workers="8")
    with opened(browser, page.url) as colleagues:
        assert colleagues.locator("dialog h2").inner_text() == row.locator("th").inner_text()
        mean, runs, *_ = table(colleagues, "dialog table")
        assert (mean["old"], mean["new"]) == (f"{new / 0.8:,.0f} samples/s", f"{new:,.0f} samples/s")
        assert len(runs["old"].split(", ")) == len(runs["new"].split(", ")) == 3
    page.locator("dialog a").click()
    assert page.locator("dialog h2").inner_text() == "grid: bert, bf16, 8 GPUs"
    page.get_by_role("button", name="Close").click()
    page.locator(f"{CHANGES} .broken").click()
    facts = {row[""]: (row["old"], row["new"]) for row in table(page, "dialog table")}
    assert facts["runs that are ok"] == ("3 of 3", "0 of 3")


@pytest.mark.parametrize("width", [360, 1200])
def test_verdict_and_change_are_in_view_whatever_the_names(browser, address, width):
    with opened(browser, address, width=width) as page:
        assert_readable(page)
        rows = page.locator(f"{CHANGES} tbody tr", has_text="slower")
        names = rows.locator("th").all_inner_texts()
        assert len(set(names)) == 7
        for start in ("grid", *LONG_NAMES):
            row = rows.filter(has_text=start).first
            row.evaluate("row => row.scrollIntoView({block: 'center'})")
            change = row.locator("td.number").first
            assert change.inner_text().startswith("-20.0%")
            assert is_in_view(row.locator(".status")) and is_in_view(change)
            assert row.locator("th").bounding_box()["width"] > 300
        row.click()
        assert page.locator("dialog").evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")
        assert_readable(page)


def test_the_page_of_ab_opens_the_values_of_both_sides(browser, project):
    for side, rate in (("old", 100), ("new", 50)):
        (project / side).mkdir()
        (project / side / "train.sh").write_text(f"echo rate {rate}")
    project.configure({"name": "loop", "command": "sh train.sh", "metrics": RATE})
    project.call("ab", "old", "new", "bench.yaml", "--output", "kept")
    with opened(browser, (project / "kept/new/reports/index.html").as_uri(), width=390) as page:
        page.locator(f"{CHANGES} .slower").click()
        mean = table(page, "dialog table")[0]
        assert (mean["old"], mean["new"]) == ("100.0 samples/s", "50.00 samples/s")
        page.locator("dialog a").click()
        expect(page.locator("dialog")).to_contain_text("sh train.sh")


def test_the_page_of_a_search_has_its_ranking_and_links_the_winner(browser, project):
    search = {"name": "b", "command": "echo rate {rate}", "metrics": RATE, "params": {"rate": [100, 400]}}
    project.configure(search | {"find_fastest": {"budget": 600}})
    project.measure()
    with opened(browser, (project / "reports/index.html").as_uri(), width=360) as page:
        assert_readable(page)
        ranking = [(row["rank"], row["cell"][:8], row["result"]) for row in table(page, "table.ranking")]
        assert ranking == [("1", "rate=400", "winner"), ("2", "rate=100", "slower")]
        scroll_to(page.locator("table.ranking"))
        assert all(map(is_in_view, page.locator("table.ranking td").all()))
        page.locator("#findings li", has_text="is the fastest").locator("a").click()
        assert page.locator("dialog[open] h2").inner_text().startswith("b: rate=400")
