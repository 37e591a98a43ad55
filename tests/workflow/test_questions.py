"""The recipes of docs/questions.md, as their examples run them."""

import json
import shutil

import pytest

import trainmark
from project import BIN, RATE, ROOT, Project, finish, wait_until


def script(folder, name):
    project = Project(folder)
    project.output = project.shell(ROOT / "examples" / name)
    return project


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    project = script(tmp_path_factory.mktemp("week"), "nights.sh")
    nights = Project(project / "nights")
    nights.output = project.output
    return nights


def tags(project):
    specs = (json.loads(path.read_text()) for path in project.folder.glob("results/*/spec.json"))
    return {spec["settings"].get("tag", "") for spec in specs}


def test_a_search_meets_a_real_limit_of_memory(project):
    shutil.copytree(ROOT / "examples", project / "examples")
    output = project.trainmark("run", "examples/search.yaml", "--config", "other_load=100%")
    size = int(project.value("largest_batch_size", benchmark="capped"))
    assert f"the largest batch size that fits is {size}" in output
    assert project.row("summary", benchmark="capped", metric="throughput")["n"] == "3"
    by_hand = f"{BIN}/python examples/memory_script.py"
    limit_is_exact = f"ulimit -v 400000; {by_hand} {size} && ! {by_hand} {size + 1} 2>/dev/null"
    finish(project.spawn("bash", "-c", limit_is_exact), passes=True)
    assert (project / "reports/plots/capped-batch-sizes.svg").exists()
    before = project.records()
    project.trainmark("run", "examples/search.yaml", "--config", "other_load=100%")
    assert project.records() == before
    assert "No cell is to be removed" in project.trainmark("clean", "--not-in", "examples/search.yaml")


def test_the_night_of_a_step_is_named(week):
    assert "dropped by 20.0% since tag thu" in (week / "reports/summary.md").read_text()
    assert "variable PAUSE 0.020 -&gt; 0.025" in week.page()


def test_two_tags_are_compared(week, project):
    assert "The exit status is 1" in week.output
    assert "1 same" in project.trainmark("compare", "mon", "tue", "--folder", week.folder)
    assert "Did you mean 'tue'" in week.trainmark("compare", "mon", "tues", passes=False)


def test_any_night_can_be_listed_and_shown(week):
    (line,) = (each for each in week.trainmark("list").splitlines() if " tue " in each)
    assert "3 ok" in line
    shown = week.trainmark("show", line.split()[0])
    assert "tag=tue" in shown
    assert shown.count("1,600") == 4
    assert "5 cells match" in week.trainmark("show", "sleep", passes=False)


def test_clean_removes_what_meets_all_conditions_and_only_when_told(week, tmp_path):
    project = week.copy_to(tmp_path / "copy")
    assert "This would remove 1 cell" in week.output
    assert "say which cells" in project.trainmark("clean", "--yes", passes=False)
    project.trainmark("clean", "--tag", "mon", "--older-than", "1h", "--yes")
    project.trainmark("clean", "--not-in", ROOT / "examples/pause.yaml", "--yes")
    assert len(tags(project)) == 5
    project.trainmark("clean", "--tag", "t*", "--older-than", "0d", "--yes")
    assert tags(project) == {"mon", "wed", "fri"}


def test_clean_leaves_the_cells_of_a_running_workflow(project):
    project.configure({"name": "old", "command": "true"})
    project.measure()
    waits = "touch started; until test -e go; do sleep 0.1; done; echo rate {p}"
    project.configure({"name": "slow", "command": waits, "params": {"p": [1, 2]}, "metrics": RATE})
    workflow = project.start()
    try:
        wait_until((project / "started").exists)
        assert project.trainmark("list").count("running") == 1
        output = project.trainmark("clean", "--older-than", "0", "--yes")
    finally:
        (project / "go").touch()
    finish(workflow, passes=True)
    assert "Kept: 2 cells" in output
    assert "Removed 1 cell" in output
    assert len(project.records()) == 2


def test_machines_stand_side_by_side(tmp_path):
    project = script(tmp_path, "machines.sh")
    assert "new-box against old-box: 1.50×" in project.output
    both = trainmark.load(project / "both")
    rates = both.summary.query("metric == 'throughput'").set_index("machine")["value"]
    assert rates.to_dict() == pytest.approx({"old-box": 32 / 0.03, "new-box": 1600}, rel=1e-4)
    assert list(both.ratios["ratio"]) == pytest.approx([1.5], rel=1e-4)
    assert both.history.groupby(["cell", "metric"]).size().max() == 1
    assert all((project / "both" / log).exists() for log in both.runs["log"])
    for arguments, message in [
        (["old-box", "new-box"], "--output"),
        (["old-box", "./old-box", "--output", "x"], "named twice"),
        (["old-box", "new-box", "--output", "old-box"], "would be lost"),
    ]:
        assert message in project.trainmark("report", *arguments, passes=False)
