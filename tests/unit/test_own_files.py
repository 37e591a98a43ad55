"""We replace and delete only the files that we wrote."""

import io
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from PIL import Image
from typer.testing import CliRunner

from trainmark.cli import app
from trainmark.messages.errors import UserError
from trainmark.plan.build import make_plan
from trainmark.plan.stored.plan_file import write_plan
from trainmark.plan.target import cluster
from trainmark.report import render
from trainmark.schema.files import log_path
from trainmark.schema.run import Run, now
from trainmark.store import Store, reports
from trainmark.store.driver_files import RESULT_FILE, remove_result, replacing_log

MINE = "my own words\n"
PLOT = Path("reports/plots/b-throughput-comparison")


def store_results(name="b"):
    benchmark = {"name": name, "command": "x {p}", "params": {"p": [1, 2]}, "metrics": {"throughput": "(.+)"}}
    Path("c.yaml").write_text(json.dumps({"repeats": 1, "benchmarks": [benchmark]}))
    plan = make_plan(Path("c.yaml"), {}, cluster({}))
    for planned in plan.cells:
        Store().write_spec(planned.spec)
        Store().write_run(planned.id, 1, Run("ok", started=now(), inherited_env=plan.inherited_env))
        log_path(planned.id, 1).write_text("5")
    write_plan(Store(), plan)
    return plan


def trainmark(*arguments, status=0):
    result = CliRunner().invoke(app, list(arguments))
    assert result.exit_code == status, result.output
    return result.output


def put(name, contents=MINE):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("output", [".", "elsewhere"])
@pytest.mark.parametrize("name", ["summary.md", "index.html", "runs.csv", "plots/b-scaling.png", "plots"])
def test_a_file_in_the_way_is_refused_and_nothing_is_written(name, output):
    store_results()
    mine = put(Path(output, "reports", name))
    assert str(mine) in trainmark("report", *(["--output", output] if output != "." else []), status=2)
    assert files_in(Path(output, "reports")) == {mine: MINE.encode()}


def test_the_advice_makes_room_and_keeps_the_file():
    plan = store_results()
    put("reports/summary.md"), put("reports/my-summary.md", "older")
    with pytest.raises(UserError) as refusal:
        reports.check_room_for_report(Store(), plan)
    subprocess.run(str(refusal.value).partition("run: ")[2], shell=True, check=True)
    reports.check_room_for_report(Store(), plan)
    assert sorted(files_in("reports").values()) == [MINE.encode(), b"older"]


def as_an_earlier_release_wrote(path, contents):
    """That is without a seal, and with a summary that ends on its note about the intervals."""
    return "".join(contents.rpartition("95% intervals.")[:2]) if path.suffix == ".md" else contents


@pytest.mark.parametrize("is_sealed", [True, False], ids=["this release", "an earlier release"])
def test_outdated_plots_go_and_the_users_files_stay_in_a_folder_from_git(is_sealed, monkeypatch):
    store_results()
    with monkeypatch.context() as earlier:
        if not is_sealed:
            earlier.setattr(reports, "sealed", as_an_earlier_release_wrote)
        trainmark("report")
    Image.open(io.BytesIO(PLOT.with_suffix(".png").read_bytes())).verify()
    for path, contents in files_in("reports").items():
        path.write_bytes(contents if path.suffix == ".png" else contents.replace(b"\n", b"\r\n"))
    Figure().savefig("reports/plots/my-scaling.svg")
    shutil.copy(PLOT.with_suffix(".svg"), "reports/plots/last-week.svg")
    for name in ("plots/mine.png", "plots/new-notes.png", "layers.csv", "notes.md"):
        put(f"reports/{name}")
    before = files_in("reports")
    store_results("new")
    trainmark("report")
    after = files_in("reports")
    assert before.keys() - after.keys() == {PLOT.with_suffix(".png"), PLOT.with_suffix(".svg")}
    assert {path.name for path in after if after[path] == before.get(path)} == {
        *("my-scaling.svg", "last-week.svg", "mine.png", "new-notes.png", "layers.csv", "notes.md")
    }


def test_a_cut_table_is_written_again_but_a_summary_with_the_users_notes_is_not(monkeypatch):
    monkeypatch.setattr(render, "all_charts", lambda _sections: [])
    store_results()
    trainmark("report")
    whole = Path("reports/runs.csv").read_bytes()
    put("reports/runs.csv", whole[:20]), put("reports/index.html", "")
    trainmark("report")
    assert Path("reports/runs.csv").read_bytes() == whole
    summary = put("reports/summary.md", Path("reports/summary.md").read_text() + MINE)
    trainmark("report", status=2)
    assert summary.read_text().endswith(MINE)


def test_a_report_that_cannot_be_finished_does_not_stay_as_if_it_were_current(monkeypatch):
    monkeypatch.setattr(render, "all_charts", lambda _sections: [])
    store_results()
    trainmark("report")
    mine = put("reports/notes.md")
    monkeypatch.setattr(reports, "sealed", lambda *_: Path("/dev/full").write_text("no room"))
    assert "No space left" in trainmark("report", status=2)
    assert list(files_in("reports")) == [mine]


def test_a_plan_of_the_users_is_kept():
    mine = put("results/plan.json", '{"format_version": 1, "steps": []}')
    with pytest.raises(UserError, match=r"results/plan\.json would be replaced"):
        store_results()
    assert "steps" in mine.read_text()


def test_clean_keeps_what_the_user_put_beside_the_runs(monkeypatch):
    first, second = store_results().cells
    monkeypatch.setenv("PATH", "")  # so that no scheduler is asked
    mine = {put(f"results/{name}") for name in (f"{first.id}/notes.txt", f"{first.id}/review/a", "mine/a")}
    trainmark("clean", "--older-than", "0h", "--yes")
    assert files_in("results").keys() == {*mine, Path("results/plan.json")}
    assert not Path("results", second.id).exists()


def test_init_replaces_only_its_own_schema():
    trainmark("init", "a.yaml"), trainmark("init", "b.yaml")
    mine = put("trainmark.schema.json")
    trainmark("init", "c.yaml", status=2)
    assert (mine.read_text(), Path("c.yaml").exists()) == (MINE, False)


def test_the_driver_replaces_only_its_own_log_and_result():
    def drive(text="printed"):
        with replacing_log(Path("t.log"), "t", remove_result()):
            put("t.log", text)

    for name in (RESULT_FILE, "t.log"):
        mine = put(name)
        with pytest.raises(UserError, match=f"{name} would be replaced"):
            drive()
        assert mine.read_text() == MINE
        mine.unlink()
    put("t.log", "of an earlier release"), put(RESULT_FILE, '{"mx.t.cpu_memory_usage": 1}')
    drive(), drive("again")
    assert files_in(".").keys() >= {Path("t.log")} and not RESULT_FILE.exists()
    put("t.log")
    with pytest.raises(UserError):
        drive()


def test_the_output_may_have_a_results_folder_of_the_users():
    store_results()
    mine = put("elsewhere/results/notes.txt")
    trainmark("report", ".", "--output", "elsewhere")
    assert (mine.read_text(), Path("elsewhere/reports/index.html").exists()) == (MINE, True)
