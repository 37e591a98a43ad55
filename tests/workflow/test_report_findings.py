"""What a report says first, in a browser: of a large grid that has gone wrong, and of three machines."""

import itertools
import re
from contextlib import chdir
from pathlib import Path

import pytest
from typer.testing import CliRunner

import trainmark
from browser import downloaded, opened, table
from project import RATE, Project
from trainmark.cli import app
from trainmark.extract.extraction import extract
from trainmark.plan.build import make_plan
from trainmark.plan.stored.plan_file import write_plan
from trainmark.plan.target import cluster
from trainmark.report import render
from trainmark.schema.files import log_path
from trainmark.schema.run import Run
from trainmark.store import Store
from trainmark.store.tables.frames import write_table
from trainmark.workflow.reporting import report_on

pytestmark = pytest.mark.browser
# The fastest is neither the first nor the last.
SIZES = {"8": 1.0, "16": 1.2, "32": 1.4, "64": 1.6, "128": 2.0, "256": 1.8}
SWITCHES = {"amp": 1.5, "fused": 1.3, "pinned": 1.2}
GRID = {"params": {"size": [*SIZES]} | {name: ["n", "y"] for name in SWITCHES}, "gpus": [1, 4]}
PLAIN = "amp=n, fused=n, pinned=n"
CRASHES, SCALES_BADLY = f"size=256, {PLAIN}, 1 GPU", f"size=16, {PLAIN}, 4 GPUs"
REGRESSES = f"size=32, {PLAIN}, 1 GPU"
KINDS = ["Failures", "Failed checks", "Regressions", "Worse over time"]


@pytest.fixture(scope="module", autouse=True)
def without_pictures():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(render, "draw_pictures", lambda charts: ({}, {}))
        yield


def benchmark(name, keys):
    command = " ".join([name, *(f"{{{param}}}" for param in keys.get("params", ()))])
    return {"name": name, "command": command, "metrics": RATE} | keys


def measure(project, benchmarks, rate, day=1, gpu="A", **top):
    """Store three runs of each cell. `rate` gives a cell's throughput, or None for a crash."""
    project.configure(*benchmarks, repeats=3, defaults={}, **top)
    with chdir(project.folder):
        plan = make_plan(Path("bench.yaml"), {}, cluster({}))
        for cell in plan.cells:
            Store().write_spec(cell.spec)
            value = rate(cell)
            for repeat in (1, 2, 3):
                status, reason = ("ok", "") if value else ("failed", "KeyError: 'labels'")
                facts = {"hardware": {"gpu": gpu}, "software": {"numpy": "2.1.3" if day < 7 else "2.2.0"}}
                started = f"2026-03-{day:02}T01:00:0{repeat}+00:00"
                run = Run(status, reason, started, inherited_env=plan.inherited_env, **facts)
                Store().write_run(cell.id, repeat, run)
                log_path(cell.id, repeat).write_text(
                    f"rate {value * (0.996 + 0.002 * repeat)}" if value else reason
                )
    return plan


def report(project, plan):
    with chdir(project.folder):
        write_plan(Store(), plan)
        project.output, _ = report_on(plan, Store())
    project.address = (project / "reports/index.html").as_uri()


def grid_rate(cell, faults=()):
    params, workers = cell.spec.settings.params, cell.spec.settings.workers
    rate = 100 * SIZES[params["size"]] * (1 if workers == 1 else 3.6)
    switched = [gain for name, gain in SWITCHES.items() if params[name] == "y"]
    for gain in switched:
        rate *= gain
    return rate * (1 if switched else dict(faults).get((params["size"], workers), 1))


@pytest.fixture(scope="module")
def gone_wrong(tmp_path_factory):
    """96 cells against yesterday's, and before them a benchmark that dropped some nights ago."""
    project = Project(tmp_path_factory.mktemp("wrong"))
    nightly = benchmark("nightly", {"gpus": 1})
    grid = benchmark(
        "grid", GRID | {"checks": [{"metric": "scaling_efficiency", "min": 80, "where": {"size": 16}}]}
    )
    for day in range(1, 10):
        measure(
            project, [nightly], lambda _, day=day: (500 if day < 7 else 400) + day % 2, day, tag=f"d{day}"
        )
    old_faults = {("16", 4): 0.5}
    old = measure(project, [grid], lambda cell: grid_rate(cell, old_faults), tag="old")
    write_table(project / "old.csv", extract(old, Store(project.folder)).runs)
    faults = old_faults | {("256", 1): 0, ("32", 1): 0.85}

    def rate(cell):
        return 400 if cell.benchmark == "nightly" else grid_rate(cell, faults)

    report(project, measure(project, [nightly, grid], rate, 10, tag="d10", baseline="old.csv"))
    return project


@pytest.fixture(scope="module")
def page(browser, gone_wrong):
    with opened(browser, gone_wrong.address) as found:
        yield found


def opens(page, link):
    """Return the name of the cell that a link opens."""
    link.click()
    name = page.locator("dialog[open] h2").inner_text()
    page.keyboard.press("Escape")
    page.wait_for_selector("dialog[open]", state="hidden")
    return name


def test_what_is_wrong_fills_the_first_screen_with_its_causes_the_gravest_first(page):
    assert page.locator("#troubles dt").all_inner_texts() == KINDS
    box = page.locator("#troubles").bounding_box()
    assert box["y"] + box["height"] < min(
        page.viewport_size["height"], page.locator("#findings").bounding_box()["y"]
    )
    failure, check, regression, drop = page.locator("#troubles dd").all_inner_texts()
    assert "KeyError: 'labels'" in failure
    assert "has failed since tag d10" in failure
    assert "efficiency is 45.0 %, and must be at least 80" in check
    assert all(f"{verdict} in 1 of 96 cells" in regression for verdict in ("slower", "broken"))
    assert f"{REGRESSES} is slower, -15.0% in total throughput, from 140.0 to 119.0" in regression
    assert all(re.search("numpy 2.1.3 -> 2.2.0", text) for text in (regression, drop))
    assert "dropped by 20" in drop
    named = [opens(page, each.locator("a").first) for each in page.locator("#troubles dd").all()]
    assert named == [*(f"grid: {name}" for name in (CRASHES, SCALES_BADLY, REGRESSES)), "nightly: 1 GPU"]


def test_the_markdown_opens_and_the_terminal_ends_with_the_same_list(gone_wrong):
    markdown = (gone_wrong / "reports/summary.md").read_text()
    assert re.findall(r"^#{2,3} (.+)", markdown, re.MULTILINE)[:5] == ["What is wrong", *KINDS]
    *_, failures, checks, regressions, history, _ = gone_wrong.output.split("\n\n")
    assert [block.partition(":")[0] for block in (failures, checks, regressions, history)] == KINDS
    for text in (markdown.split("\n## ")[1], failures + checks + regressions + history):
        assert re.search("KeyError.*at least 80.*-15.0%.*dropped by 20", text, re.DOTALL)


def test_the_overview_has_every_axis_and_names_its_fastest_value(page):
    overview = page.locator("#findings").inner_text()
    assert "Of 6 measured values of size, size=128 is fastest in 16 of 16 combinations" in overview
    for name in SWITCHES:
        assert re.search(rf"{name}=y is [\d. to]+× as fast as {name}=n in 47 of 47 pairs", overview)


def test_the_findings_link_to_the_cells_that_their_numbers_are_of(page, gone_wrong):
    worst = page.locator("#findings li", has_text="Worst measured scaling")
    assert f"size=16, {PLAIN}: 4 GPUs give 1.80×" in worst.inner_text()
    # Many cells end in "1 GPU", and the cell of the other benchmark has that very name.
    assert [opens(page, link) for link in worst.locator("a").all()] == [
        f"grid: {SCALES_BADLY}",
        f"grid: size=16, {PLAIN}, 1 GPU",
    ]
    rates = {row["cell"]: float(row["value"] or 0) for row in gone_wrong.rows("summary", metric="throughput")}
    sizes = page.locator("#findings li", has_text="values of size")
    fast, slow = (rates[link.get_attribute("href").rpartition("/")[2]] for link in sizes.locator("a").all())
    assert f"gave {fast / slow:.2f}×" in sizes.inner_text()
    assert page.locator("#findings li", has_text="as fast as").filter(has=page.locator("a")).count() == len(
        SWITCHES
    )


def test_a_cell_that_has_become_worse_follows_the_failures_in_its_table(page):
    statuses = [row["status"] for row in table(page, "#benchmark-2 table.data")]
    assert [status.split()[0] for status in statuses[:2]] == ["failed", "check"]
    assert statuses[2:4] == ["ok slower", "ok"]
    assert table(page, "#benchmark-1 table.data")[0]["status"] == "ok worse over time"


def test_summary_csv_shows_a_failed_check_and_keeps_its_number(page, gone_wrong):
    rows = gone_wrong.rows("summary", status="check failed", metric="throughput")
    (row,) = rows
    assert (row["size"], row["workers"], float(row["value"])) == ("16", "4", pytest.approx(216))
    assert row["reason"] == "scaling_efficiency must be at least 80, but it is 45"
    shown = [each for each in downloaded(page, "#benchmark-2") if each["status"] == "check failed"]
    assert [each["cell"] for each in shown] == [row["cell"]]
    results = trainmark.load(gone_wrong.folder)
    of_the_cell = f"cell == '{row['cell']}' and metric == 'throughput'"
    assert results.summary.query(of_the_cell)["value"].item() == pytest.approx(216)
    assert list(results.history.query(of_the_cell)["value"]) == pytest.approx([216, 216])
    compared = {each["cell"]: each["verdict"] for each in table(page, ".comparison table.data")}
    assert [verdict for name, verdict in compared.items() if re.search(f"size=16, {PLAIN}", name)] == [
        "same"
    ] * 2


def test_three_machines_have_one_reference_which_is_named(browser, project):
    speeds, sizes = (
        {"small": 1, "medium": 2, "large": 6},
        {"small": [1, 2], "medium": [1, 2, 3], "large": [1, 2, 3]},
    )
    for day, (name, speed) in enumerate(speeds.items(), start=1):
        machine, grid = Project(project / name), benchmark("b", {"gpus": 1, "params": {"p": sizes[name]}})

        def rate(cell, speed=speed):
            return 100 * speed * int(cell.spec.settings.params["p"])

        report(machine, measure(machine, [grid], rate, day, gpu=name))
    with chdir(project.folder):
        output = (
            CliRunner().invoke(app, ["report", *speeds, "--output", "all"], catch_exceptions=False).output
        )
    joined = Project(project / "all")
    expected = {(name, p): speeds[name] for name, p in itertools.product(("medium", "large"), "12")}
    ratios = joined.rows("ratios")
    assert {(row["machine"], row["p"]): float(row["ratio"]) for row in ratios} == pytest.approx(expected)
    with opened(browser, (joined / "reports/index.html").as_uri()) as page:
        shown = {(row["machine"], row["p"]): row["ratio to small"] for row in table(page)}
        assert {key: float(shown[key].split()[0]) for key in expected} == pytest.approx(expected)
        assert shown["large", "3"] == shown["medium", "3"] == ""
        assert page.get_by_text("throughput over that of small (x)").count()
        references = {row["reference"] for row in [*ratios, *downloaded(page)] if row["ratio"]}
        assert {name.partition("@")[2] for name in references} == {"small"}
        overview = page.locator("#findings").inner_text()
    assert not re.search("against (medium|large)|× .*that of", overview)
    for text in (overview, output, (joined / "reports/summary.md").read_text()):
        assert "large against small: 6.00×" in text
        assert text.count("no ratio, for lack of such a result on small, the reference") == 2
