"""What trains again, and what does not. Each test starts from a copy of one finished project."""

import os
import shutil

import pytest

from project import RATE, Project

SWEEP = {
    "name": "sweep",
    "command": "sh job.sh {size}",
    "params": {"size": [10, 20]},
    "inputs": ["job.sh"],
    "metrics": RATE,
}
OTHER = {"name": "other", "command": "echo other >> ran; echo rate 7", "metrics": RATE}
MEASURED = {("sweep", "10"): "10", ("sweep", "20"): "20", ("other", ""): "7"}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("original"))
    (project / "job.sh").write_text('echo "$1" >> ran; echo "rate $1 peak ${1}0"\n')
    project.configure(SWEEP, OTHER)
    project.run()
    assert sorted(ran(project)) == ["10", "20", "other"]
    return project


@pytest.fixture
def done(original, tmp_path):
    return original.copy_to(tmp_path / "done")


@pytest.fixture(scope="module")
def current(original, tmp_path_factory):
    """A copy that Snakemake has found up to date. The tests that share it leave it so."""
    project = original.copy_to(tmp_path_factory.mktemp("current") / "project")
    project.run()
    return project


def ran(project):
    """What has really run since the last call."""
    names = (project / "ran").read_text().split()
    (project / "ran").write_text("")
    return names


def reported(project):
    rows = project.rows("summary", metric="throughput")
    assert all(row["cell"] in project.page() and row["benchmark"] in project.page() for row in rows)
    return {(row["benchmark"], row["size"]): row["value"] for row in rows}


def test_a_second_run_does_nothing(original):
    files = [path for name in ("results", "reports") for path in (original / name).rglob("*")]
    before = [path.stat().st_mtime_ns for path in files]
    output = original.run()
    assert "Nothing to be done" in output
    assert f"Report: {original / 'reports/index.html'}" in output
    assert [path.stat().st_mtime_ns for path in files] == before
    assert ran(original) == []


def test_editing_a_cell_trains_only_that_cell_and_reverting_trains_nothing(done):
    done.configure(SWEEP | {"params": {"size": [10, 30]}}, OTHER)
    listing = done.trainmark("plan", "bench.yaml")
    assert (listing.count("would run r1: not measured yet"), listing.count("done: 1 of 1")) == (1, 2)
    done.run()
    assert ran(done) == ["30"]
    assert reported(done) == {("sweep", "10"): "10", ("sweep", "30"): "30", ("other", ""): "7"}
    done.configure(SWEEP, OTHER)
    done.run()
    assert ran(done) == []
    assert reported(done) == MEASURED
    assert "size=30" not in done.page()


def test_reordering_trains_nothing(done):
    done.configure(OTHER, dict(reversed(SWEEP.items())) | {"params": {"size": [20, 10]}})
    done.measure()
    assert ran(done) == []
    assert list(reported(done).items()) == list(reversed(MEASURED.items()))


def test_renaming_trains_nothing(done):
    done.configure(SWEEP, OTHER | {"name": "renamed"})
    done.measure(plots=True)
    assert ran(done) == []
    assert reported(done)["renamed", ""] == "7"
    assert not list((done / "reports/plots").glob("other*"))


def test_a_new_pattern_only_extracts_again(done):
    done.configure(SWEEP | {"metrics": {"throughput": r"peak (\S+)"}}, OTHER)
    done.measure()
    assert ran(done) == []
    assert reported(done)["sweep", "20"] == "200"
    assert "200.0" in done.page()


def touch_every_file(project):
    for path in project.folder.rglob("*"):
        os.utime(path)


def move_the_folder(project):
    project.folder = project.folder.rename(project.folder.with_name("moved elsewhere"))


def delete_snakemake_folder(project):
    shutil.rmtree(project / ".snakemake")


def delete_the_report(project):
    shutil.rmtree(project / "reports")


def spoil_the_report(project):
    table = project / "reports/summary.csv"
    table.write_text(table.read_text()[:150])


@pytest.mark.parametrize(
    "disturb",
    [touch_every_file, move_the_folder, delete_snakemake_folder, delete_the_report, spoil_the_report],
)
def test_disturbing_the_folder_trains_nothing(current, disturb):
    records = current.records()
    disturb(current)
    current.run()
    assert ran(current) == []
    assert current.records() == records
    assert reported(current) == MEASURED


def test_forceall_renders_again_and_trains_nothing(current):
    assert "Rendering the report" in current.run("-F")
    assert ran(current) == []
    assert reported(current) == MEASURED


def test_editing_an_input_trains_the_cells_that_name_it(done):
    (done / "job.sh").write_text('echo "$1" >> ran; echo "rate ${1}5"\n')
    done.measure()
    assert sorted(ran(done)) == ["10", "20"]
    assert reported(done)["sweep", "10"] == "105"


def test_more_repeats_add_runs_and_a_shared_cell_trains_once(done):
    done.configure(SWEEP, OTHER | {"repeats": 2}, OTHER | {"name": "twin", "repeats": 3})
    done.measure()
    assert ran(done) == ["other", "other"]
    assert [row["n"] for row in done.rows("summary", metric="throughput", size="")] == ["2", "3"]


def test_a_tag_that_trainmark_run_passes_on_makes_new_cells_and_stays_as_typed(done):
    done.trainmark("run", "bench.yaml", "--cores", "1", "--config", "tag=1.10")
    assert len(ran(done)) == 3
    assert {row["tag"] for row in done.rows("summary")} == {"1.10"}


def test_rerun_archives_and_measures_again_but_not_in_a_dry_run(done):
    before = done.records()
    done.run("-n", "--config", "rerun=oth*")
    assert done.records() == before
    done.run("--config", "rerun=oth*")
    assert ran(done) == ["other"]
    (archived,) = done.folder.glob("results/*/archive/*/r1/train.log")
    assert archived.read_text() == "rate 7\n"
    assert reported(done) == MEASURED


def test_touch_cannot_pass_off_an_old_report(done):
    done.configure(SWEEP | {"params": {"size": [10, 30]}}, OTHER)
    done.run("--touch", passes=False)
    assert done.row("summary", size="30")["status"] == "pending"
