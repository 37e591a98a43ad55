"""Histories and forecasts as a reader meets them: in Chromium, in summary.md and in `trainmark compare`."""

import os
import random
import re
import sys
from pathlib import Path

import pytest

from browser import opened, table
from project import RATE, ROOT, Project
from trainmark.plan.build import make_plan
from trainmark.plan.target import cluster
from trainmark.schema.files import log_path
from trainmark.schema.run import Run
from trainmark.store import Store
from trainmark.workflow.reporting import report_on

pytestmark = pytest.mark.browser

NIGHTS = range(1, 21)
CELLS = [*(f"flat{n}" for n in range(11)), "drops", "declines", "fails"]
CONFIG = """
defaults: {repeats: 2, metrics: {throughput: {pattern: 'rate (.+)', unit: img/s}}}
benchmarks:
  - {name: nightly, command: 'x {p}', params: {p: %s}}
"""
FORECAST = (
    "  - {name: big, command: y, gpus: [1, 2, 4], forecast: {workers: [8, 16], samples: 3.6e6, price: 2}}"
)


def rate(name, night):
    """The cells differ by a factor of up to 10,000."""
    return {
        "drops": 1000 if night < 11 else 800,
        "declines": 50_000 * 0.994**night,
        "fails": 300 if night < 14 else None,
    }.get(name, 5)


def store_night(plan, night, noise):
    packages = {"numpy": "2.1.3", "six": "1.16"} if night < 11 else {"numpy": "2.2.0", "tiktoken": "0.8"}
    for planned in plan.cells:
        Store().write_spec(planned.spec)
        is_nightly = planned.benchmark == "nightly"
        mean = rate(planned.columns["p"], night) if is_nightly else 100 * planned.spec.settings.workers
        mean = mean and mean * (noise.uniform(0.995, 1.005) if is_nightly and night != 5 else 1)
        for repeat, share in enumerate((0.999, 1.001), start=1):
            run = Run(
                "ok" if mean else "failed",
                reason="" if mean else "exit status 3",
                started=f"2026-03-{night:02}T02:00:0{repeat}+00:00",
                hardware={"cpu": "A"},
                git={"commit": f"c0ffee{night:02}"},
                packages=packages,
                inherited_env=plan.inherited_env,
            )
            Store().write_run(planned.id, repeat, run)
            log_path(planned.id, repeat).write_text(f"rate {mean * share}" if mean else "")


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    noise = random.Random(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("nights"))
        for night in NIGHTS:
            Path("c.yaml").write_text(f"tag: n{night}{CONFIG % CELLS}{FORECAST * (night == NIGHTS[-1])}")
            store_night(plan := make_plan(Path("c.yaml"), {}, cluster({})), night, noise)
        report_on(plan, Store())
    return folder / "reports"


@pytest.fixture(scope="module")
def page(browser, reports):
    with opened(browser, (reports / "index.html").as_uri()) as found:
        yield found


def panel(page, name):
    return page.locator("[data-name=history] .panels > div", has=page.locator("h4", has_text=f"p={name},"))


def click_on(page, mark):
    """Click where the mark is drawn, whatever lies over it, and return the text of what opens."""
    mark.scroll_into_view_if_needed()
    mark.evaluate("mark => mark.scrollIntoView({block: 'center'})")
    box = mark.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    text, address = " ".join(page.locator("dialog[open]").inner_text().split()), page.url
    page.keyboard.press("Escape")
    return text, address


def test_a_drop_a_decline_and_a_week_of_failures_are_found_and_nothing_else(page, reports):
    for text in (page.locator("main").inner_text(), (reports / "summary.md").read_text()):
        assert "p=fails, 1 GPU has failed since tag n14 (2026-03-14), 7 times in a row" in text
        assert "Its last good result is of tag n13 (2026-03-13)" in text
        assert re.search(r"p=drops, 1 GPU: total throughput dropped by (19\.\d|20\.\d)% since tag n11", text)
        for change in ("numpy 2.1.3 -> 2.2.0", "tiktoken none -> 0.8", "six 1.16 -> none"):
            assert change in text
        slowly = r"p=declines, .* declined slowly by .*interval: (\S+)% to (\S+)%\) since about tag n[12] \("
        low, high = map(float, re.search(slowly, text).groups())
        assert 9 < low < 100 * (1 - 0.994**19) < high < 13
        assert not re.search(r"p=flat\d+, 1 GPU: (total throughput (dropped|rose|has)|the latest)", text)


def test_each_cell_has_a_plot_on_which_its_change_shows(page):
    titles = page.locator("[data-name=history] h4")
    names = [title.partition(",")[0] for title in titles.all_inner_texts()]
    assert (names[0], set(names[1:3]), len(names)) == ("p=fails", {"p=drops", "p=declines"}, 12)

    def height(name):
        tops = (
            panel(page, name)
            .locator(".marker")
            .evaluate_all("all => all.map(m => m.getBoundingClientRect().y)")
        )
        return max(tops) - min(tops)

    assert min(height("drops"), height("declines")) > 70
    assert 0 < height("flat0") < 25, "noise must look small"
    assert panel(page, "fails").locator(".cross").count() == 7
    page.get_by_role("button", name="Show more plots").click()
    assert titles.count() == len(CELLS)
    page.go_back()
    assert titles.count() == 12
    page.go_forward()
    page.reload()
    page.wait_for_selector("html.ready")
    assert titles.count() == len(CELLS)


def test_a_point_opens_its_own_night_and_so_does_its_address(page, browser):
    marks = panel(page, "drops").locator(".marker")
    assert "1,000 ± 13 img/s, from 2 runs" in click_on(page, marks.nth(4))[0]
    text, address = click_on(page, marks.nth(10))
    for fact in ("p=drops, 1 GPU, tag n11", "2026-03-11 02:00", "commit c0ffee11", "numpy 2.1.3 -> 2.2.0"):
        assert fact in text
    with opened(browser, address, width=390) as phone:
        assert " ".join(phone.locator("dialog").inner_text().split()) == text
        phone.keyboard.press("Escape")
        assert "tag n12" in click_on(phone, panel(phone, "drops").locator(".marker").nth(11))[0]
        assert phone.evaluate("document.documentElement.scrollWidth") <= 390
    text, _ = click_on(page, panel(page, "fails").locator(".cross").nth(1))
    assert re.search("tag n15 .* failed exit status 3 log results/\\S+/r1/train.log", text)


def test_a_forecast_opens_as_a_forecast_and_a_measured_point_as_its_cell(page):
    plot = page.locator("[data-name=scaling] .panels > div").first
    text, _ = click_on(page, plot.locator(".marker.hollow").last)
    assert re.search(r"forecast for 16 workers.* not measured.* 1,600 .* hours 0.625 .* cost 20 ", text)
    assert "repeat 1" not in text
    assert re.search("big: 4 GPUs .* repeat 1", click_on(page, plot.locator(".marker:not(.hollow)").last)[0])


def test_a_forecast_has_a_table(page, reports):
    rows = table(page, "table.forecast")
    assert [(row["workers"], row["source"]) for row in rows] == [
        *((count, "measured") for count in "124"),
        *((count, "forecast") for count in ("8", "16")),
    ]
    assert [row["hours"].split()[0] for row in rows] == ["10", "5", "2.5", "1.25", "0.625"]
    assert {row["cost"].split()[0] for row in rows} == {"20"}
    assert rows[0]["range"] == "98.73 to 101.3"
    for row in rows:
        assert f"| {' | '.join(row.values())} |" in (reports / "summary.md").read_text()
    assert "forecast for 8 workers" in click_on(page, page.locator("table.forecast .predicted a").first)[0]


def test_the_forecast_table_follows_the_filter(page):
    menu, shown = (
        page.locator(".benchmark:has(.forecast) .choice select"),
        page.locator(".forecast tbody th:visible"),
    )
    for choice, counts in (("2", ["2"]), ("4", ["4", "8", "16"]), ("all", ["1", "2", "4", "8", "16"])):
        menu.first.select_option(label=choice)
        assert shown.all_inner_texts() == counts


def install(folder, name, version):
    (folder / f"{name}-{version}.dist-info").mkdir(parents=True)
    (folder / f"{name}.py").write_text(f"VERSION = '{version}'")


def test_compare_names_the_packages_that_a_real_run_had(tmp_path, browser):
    project = Project(tmp_path)
    command = f"{sys.executable} -c 'import tiny; print(\"rate\", 10{{repeat}})'"
    benchmark = {"name": "b", "command": command, "device": "cpu", "metrics": RATE}
    library = project / "site-packages"
    project.env["PYTHONPATH"] = os.pathsep.join([str(library), str(ROOT / "scripts")])
    install(library, "tiny", "2.1.3")
    install(library, "gone", "1.0")
    project.configure(benchmark, repeats=2, other_load="100%", tag="mon")
    project.measure()
    (project / "reports").rename(project / "old")
    for path in library.glob("*-info"):
        path.rmdir()
    install(library, "tiny", "2.2.0")
    install(library, "tiktoken", "0.8")
    project.configure(benchmark, repeats=2, other_load="100%", tag="tue", baseline="old/runs.csv")
    project.measure()
    with opened(browser, (project / "reports/index.html").as_uri()) as page:
        said = [page.locator("main").text_content(), (project / "reports/summary.md").read_text()]
        page.locator(".comparison tbody a").first.click()
        sides = {row[""]: (row["old"], row["new"]) for row in table(page, "dialog table")}
    assert (sides.get("tiny"), sides.get("packages")) == (("2.1.3", "2.2.0"), None)
    said += [project.call("compare", *sides).stdout for sides in (("old", "."), ("mon", "tue"))]
    for text in said:
        for change in ("tiny 2.1.3 -> 2.2.0", "gone 1.0 -> none", "tiktoken none -> 0.8"):
            assert change in text
        assert "packages:" not in text
