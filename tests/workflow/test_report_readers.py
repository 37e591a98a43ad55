"""What readers do with the report of 6 models x 2 precisions x 3 batch sizes x 5 worker counts."""

import itertools

import pytest

from benchmarks.made_up_grid import MODELS, write_grid
from browser import choose, downloaded, opened, table
from project import Project

pytestmark = pytest.mark.browser
THROUGHPUT = "total throughput (samples/s)"


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("grid"))
    write_grid(project.folder)
    project.output = project.measure(plots=True, passes=False)
    project.address = (project / "reports/index.html").as_uri()
    return project


@pytest.fixture
def page(browser, grid):
    with opened(browser, grid.address) as found:
        yield found


def leading_number(text):
    return float(text.split()[0].replace(",", ""))


def test_a_filter_takes_exact_values_counts_its_rows_and_the_plots_follow(page):
    choose(page, model="bert", workers=8)
    assert sorted(
        (row["model"], row["workers"], row["precision"], int(row["batch size"])) for row in table(page)
    ) == [("bert", "8", *rest) for rest in itertools.product(("bf16", "fp32"), (32, 64, 128))]
    assert page.locator(".choice .count").inner_text() == "6 of 180 cells: model = bert, workers = 8"
    bars = page.locator(".bar > a").all_inner_texts()
    assert len(bars) == 6
    assert all(label.startswith("bert,") and label.endswith(" 8 GPUs") for label in bars)
    assert set(page.locator(".panels h4").all_inner_texts()) == {"bert"}
    choose(page, workers=1)  # which 16 contains
    assert {row["workers"] for row in table(page)} == {"1"}
    page.get_by_role("button", name="Show all cells").click()
    page.get_by_role("button", name="Show all 180 rows").click()
    assert len(table(page)) == 180
    page.reload()
    page.wait_for_selector("html.ready")
    assert len(table(page)) == 180


def test_each_model_has_a_panel_with_lines_over_workers_and_the_checks_bound(page):
    panels = page.locator("figure", has_text="check: at least 80").locator(".panels > div")
    assert panels.locator("h4").all_inner_texts() == sorted(MODELS)
    for model, panel in zip(sorted(MODELS), panels.all(), strict=True):
        assert panel.locator("a").count() == (25 if model == "gpt2" else 30)
        assert panel.locator(".bound").count() == 1
        assert panel.locator(".ring").count() == {"gpt2": 5, "vgg16": 6, "dlrm": 6}.get(model, 0)
        bound = panel.locator(".bound").bounding_box()["y"]
        at_eight = panel.locator("a", has_text=" 8 GPUs").locator(".marker").first.bounding_box()["y"]
        assert (at_eight > bound) == (100 * MODELS[model][1] ** 3 < 80)


def test_a_pivot_table_has_the_chosen_rows_and_columns_and_averages_nothing(page, grid):
    choose(page, view="pivot table", rows="model", columns="workers", values="efficiency (%)")
    assert len(table(page, "table.pivot")) == 36
    choose(page, precision="bf16", batch_size=64)
    rows = table(page, "table.pivot")
    assert [row["model"] for row in rows] == sorted(MODELS)
    assert list(rows[0]) == ["model", *(f"workers {count}" for count in (1, 2, 4, 8, 16))]
    for row, count in itertools.product(rows, ("2", "4", "8", "16")):
        where = {"model": row["model"], "precision": "bf16", "batch_size": "64", "workers": count}
        expected = grid.value("scaling_efficiency", **where)
        assert leading_number(row[f"workers {count}"]) == pytest.approx(expected, abs=0.051)


def test_the_address_holds_the_cell_and_the_filter(page, browser, grid):
    choose(page, model="vit", precision="bf16", batch_size=64, workers=4)
    page.locator("table.data a:visible").click()
    with opened(browser, page.url) as colleagues:
        assert colleagues.locator("dialog h2").inner_text() == "grid: vit, batch_size=64, bf16, 4 GPUs"
        assert "old/vit-bf16-b64-4gpu-3.log" in colleagues.locator("dialog").inner_text()
        colleagues.get_by_role("button", name="Close").click()
        assert table(colleagues) == table(page)
    with opened(browser, f"{grid.address}#cell=grid/gone&grid.model=alexnet") as outdated:
        assert outdated.locator("dialog h2").inner_text() == "This report has no such cell"
        assert outdated.locator(".choice .count").inner_text() == "0 of 180 cells: model = alexnet"


@pytest.mark.parametrize(
    "place", [".benchmark > .item", "#troubles .problem:has-text('check failed')", ".bar"]
)
def test_findings_checks_and_bars_link_to_the_details(page, place):
    link = page.locator(f"{place} a").first
    link.click()
    assert page.locator("dialog[open] h2").inner_text() == f"grid: {link.inner_text()}"


def test_the_csv_has_the_filtered_rows_with_plain_numbers(page, grid):
    assert len(downloaded(page)) == 180
    choose(page, model="dlrm", workers=16)
    rows = downloaded(page)
    assert [(row["model"], row["workers"]) for row in rows] == [("dlrm", "16")] * 6
    for row in rows:
        stored = grid.row("summary", cell=row["cell"], metric="throughput")
        assert float(row["throughput (samples/s)"]) == pytest.approx(float(stored["value"]))
        assert float(row["throughput ci_low"]) == pytest.approx(float(stored["ci_low"]))


def test_what_failed_is_marked_counted_and_first_with_its_cause(page, grid):
    rows = table(page)
    assert all(row["status"].startswith("oom") and "CUDA out of memory" in row["status"] for row in rows[:5])
    assert all(row["status"].startswith("check failed efficiency is") for row in rows[5:22])
    efficiencies = [leading_number(row["efficiency (%)"]) for row in rows[5:22]]
    assert efficiencies == sorted(efficiencies)
    assert {row["status"] for row in rows[22:]} == {"ok"}
    troubles = page.locator("#troubles").inner_text()
    assert all(text in troubles for text in ("5 cells", "failed for 18 of 36 cells", "17 more like it"))
    assert page.locator(".benchmark > .item", has_text="is fastest for its model").count() == len(MODELS)
    choose(page, status="not ok")
    assert len(table(page)) == 22
    for text in (troubles, grid.output, (grid / "reports/summary.md").read_text()):
        assert "CUDA out of memory" in text


def test_on_a_phone_the_name_stays_in_view_and_plots_fit(browser, grid):
    with opened(browser, f"{grid.address}#grid.model=dlrm&grid.workers=16", width=360) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        for box in (each.bounding_box() for each in page.locator(".panels svg, .track, .bar > *").all()):
            assert 0 <= box["x"] <= box["x"] + box["width"] <= 360
        values = [leading_number(text) for text in page.locator(".bar .value").all_inner_texts()]
        widths = [bar.bounding_box()["width"] for bar in page.locator(".bar .mean").all()]
        assert [width / widths[0] for width in widths] == pytest.approx(
            [value / values[0] for value in values], rel=0.01
        )
        row = page.locator("table.data tbody tr").first
        number = row.locator("td.number").nth(2)
        number.evaluate("cell => cell.scrollIntoView({inline: 'end'})")
        name, number = row.locator("th").bounding_box(), number.bounding_box()
        assert row.locator("th").inner_text().startswith("dlrm, ")
        assert 0 <= name["x"] < name["x"] + name["width"] <= number["x"] + 1
        assert number["x"] + number["width"] <= 360


def test_a_plain_answer_comes_first_and_then_what_limits_trust(page, browser, project):
    assert (
        page.locator("#findings li").first.inner_text().startswith("Going from 1 to 16 GPUs helps in all 35")
    )
    (project / "old").mkdir()
    for model, workers, repeat in itertools.product("abcd", (1, 2), (0, 1, 2)):
        rate = (10 + workers) * (7 + 3 * repeat)
        (project / f"old/{model}-{workers}-{repeat}.log").write_text(f"rate {rate}")
    project.configure(
        {
            "name": "noisy",
            "logs": "old/{model}-{workers}-{repeat}.log",
            "metrics": {"throughput": r"rate (\S+)"},
        }
    )
    project.measure()
    with opened(browser, (project / "reports/index.html").as_uri()) as noisy:
        answer = noisy.locator("#findings li").first.inner_text()
        assert answer.startswith("No measurable gain from a second worker in any of 4 cases")
        (warning,) = noisy.locator("#trust .remark > p").all()
        assert "All cells" in warning.inner_text()
        assert "spreads by" in warning.inner_text()
        assert warning.bounding_box()["y"] < 500


def test_a_filtered_table_says_so_in_print(page):
    choose(page, precision="bf16")
    page.emulate_media(media="print")
    assert page.get_by_text("Filtered to 90 of 180 cells: precision = bf16").is_visible()
    assert page.locator("select:visible").count() == 0


def test_without_javascript_all_rows_plots_and_details_are_there(browser, grid):
    with opened(browser, grid.address, java_script_enabled=False) as page:
        assert page.locator("table.data tbody tr:visible").count() == 180
        assert page.locator("figure img:visible").count() == 3
        page.locator("table.data a:visible").first.click()
        assert "CUDA out of memory" in page.locator(":target:visible").inner_text()
