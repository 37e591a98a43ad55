import shutil
import sys

import pytest

from browser import choose, chromium, downloaded, opened
from project import RATE, Project, finish, require
from trainmark.system import machine

MARKUP = "<script>alert(1)</script> $x$ |"


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    require(len(machine.usable_cores()) >= 2, "two cores")
    project = Project(tmp_path_factory.mktemp("reported"))
    project.configure(
        {"name": "scale", "command": "echo rate $((80 * {workers} + 18 + {repeat}))", "workers": [1, 2]},
        {"name": f"../{MARKUP}", "command": "echo rate 1 {p}", "params": {"p": [MARKUP, r"$\frac$", "=1+1"]}},
        {"name": "broken", "command": f"echo '{MARKUP}'; false", "repeats": 1},
        repeats=3,
        defaults={"device": "cpu", "metrics": RATE},
    )
    (project / "reports/plots").mkdir(parents=True)
    (project / "reports/plots/mine.png").write_text("mine")
    project.output = project.run(passes=False)
    return project


def test_the_tables_have_the_contracts_columns(reported):
    runs, summary = (list(reported.rows(table)[0]) for table in ("runs", "summary"))
    assert (
        ",".join(runs[:12]) == "benchmark,cell,repeat,status,reason,metric,value,unit,started,ended,hosts,log"
    )
    assert ",".join(summary[:10]) == "benchmark,cell,status,reason,metric,unit,n,value,ci_low,ci_high"
    assert runs[12:] == [*summary[10:-1], "better", "hardware", "software", "reduce", "warnings"]
    assert summary[-1] == "warnings"
    assert {"workers", "device", "p"} <= set(runs[12:])


def test_the_numbers_agree_everywhere(reported):
    row = reported.row("summary", benchmark="scale", workers="2", metric="throughput")
    assert [float(row[name]) for name in ("n", "value", "ci_low")] == pytest.approx([3, 180, 177.5159])
    assert reported.value("speedup", workers="2") == pytest.approx(1.8)
    assert reported.value("scaling_efficiency", workers="2") == pytest.approx(90)
    for text in (reported.output, reported.page(), (reported / "reports/summary.md").read_text()):
        assert all(figure in text for figure in ("180.0", "± 2.5", "1.80", "90.0"))


def test_plots_stay_in_their_folder(reported):
    names = {path.name for path in (reported / "reports/plots").iterdir()}
    assert {"scale-throughput-comparison.svg", "scale-scaling.svg", "scale-scaling.png"} <= names
    assert len(names) == 7


def test_snakemake_deletes_no_file_of_the_users(reported, tmp_path):
    project = reported.copy_to(tmp_path / "copy")
    (project / "reports/summary.md").write_text("mine")
    assert "reports/summary.md would be replaced" in project.run(passes=False)
    assert (project.exit_status, project.records()) == (2, reported.records())
    assert (project / "reports/summary.md").read_text() == "mine"
    (project / "reports/summary.md").unlink()
    project.run("--delete-all-output")
    assert not (project / "reports/index.html").exists()
    assert (project / "reports/plots/mine.png").read_text() == "mine"


@pytest.mark.browser
def test_the_page_stands_alone_and_markup_stays_text(reported, tmp_path):
    alone = shutil.copy(reported / "reports/index.html", tmp_path)
    with chromium() as browser, opened(browser, f"file://{alone}") as page:
        assert page.locator("main h2").all_inner_texts() == ["scale", f"../{MARKUP}", "broken"]
        assert page.locator("pre:visible").inner_text() == MARKUP
        labels = page.locator("#benchmark-1 tbody th:visible")
        for order in (["1 CPU worker", "2 CPU workers"], ["2 CPU workers", "1 CPU worker"]):
            page.locator("#benchmark-1").get_by_role("button", name="total throughput").click()
            assert labels.all_inner_texts() == order
        choose(page, p=MARKUP)
        assert page.locator("#benchmark-2 .bar > a").all_inner_texts() == [f"p={MARKUP}, 1 CPU worker"]
        page.locator("#benchmark-2 .bar > a").click()
        with opened(browser, page.url) as shared:
            assert shared.locator("dialog h2").inner_text() == f"../{MARKUP}: p={MARKUP}, 1 CPU worker"
            assert MARKUP in shared.locator("dialog > div").inner_text()
        page.keyboard.press("Escape")
        choose(page, p="=1+1")
        assert [row["p"] for row in downloaded(page, "#benchmark-2")] == ["'=1+1"]
        page.set_viewport_size({"width": 360, "height": 700})
        page.wait_for_function("document.documentElement.scrollWidth <= 360")


def test_markup_and_formulas_stay_text_in_plots_markdown_and_tables(reported):
    assert "'=1+1" in {row["p"] for row in reported.rows("runs") + reported.rows("summary")}
    assert r"\<script\>alert(1)\</script\> \$x\$ \|" in (reported / "reports/summary.md").read_text()
    (plot,) = reported.folder.glob("reports/plots/_*.svg")
    assert r"p=$\frac$" in plot.read_text()
    assert "<script>" not in plot.read_text()


def test_stored_results_are_rendered_elsewhere_without_tensorflow(reported, project):
    shutil.copytree(reported / "results", project / "copy/results")
    blocked = "import sys; sys.modules.update(tensorflow=None); from trainmark.cli import app; app()"
    finish(project.spawn(sys.executable, "-c", blocked, "report", "copy"), passes=True)
    assert (project / "copy/reports/summary.csv").read_text() == (
        reported / "reports/summary.csv"
    ).read_text()
    assert "same runs" in project.trainmark("compare", "copy", reported.folder, passes=False)


def test_a_file_that_comes_during_the_runs_is_kept_and_no_earlier_report_stays(reported, tmp_path):
    project = reported.copy_to(tmp_path / "copy")
    project.configure({"name": "writes", "command": "echo mine > reports/runs.csv"})
    assert "reports/runs.csv would be replaced" in project.run(passes=False)
    left = {path.name: path.read_text() for path in (project / "reports").rglob("*.*")}
    assert (project.exit_status, left) == (2, {"runs.csv": "mine\n", "mine.png": "mine"})
    assert len(project.records()) == len(reported.records()) + 1


def test_snakemakes_own_report(reported, tmp_path):
    project = reported.copy_to(tmp_path / "copy")
    project.run("--report", "own.html")
    assert "scale-scaling.svg" in (project / "own.html").read_text()
    assert project.records() == reported.records()
