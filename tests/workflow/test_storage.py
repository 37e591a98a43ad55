"""A disk that is full or read-only, and results that were tampered with."""

import json
import shutil
import subprocess

import pytest

from project import BIN, RATE, Project, finish, require

GOOD = {"name": "good", "command": "echo rate {x}", "params": {"x": [1, 2]}, "metrics": RATE}
NEW = {"name": "new", "command": "echo rate 3", "metrics": RATE}
RUN = f"{BIN / 'trainmark'} run bench.yaml"
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount", "sh", "-c"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("storage") / "project")
    project.configure(GOOD)
    project.measure()
    return project


@pytest.fixture
def done(original, tmp_path):
    return original.copy_to(tmp_path / "copy")


def with_own_mounts(project, script):
    probe = [*OWN_MOUNTS, f"mount -t tmpfs none {project.folder}"]
    require(shutil.which("unshare") and not subprocess.run(probe).returncode, "the right to mount a tmpfs")
    return finish(project.spawn(*OWN_MOUNTS, script), passes=False)


def assert_recovered(done, original):
    assert done.statuses() == {"good": "ok", "new": "ok"}
    assert original.records().items() < done.records().items()


@pytest.mark.parametrize(
    "filler",
    ["head -c 9M /dev/zero", "head -c 9M /dev/zero > junk; true"],
    ids=["by a log", "by another file"],
)
def test_a_disk_that_fills_up(done, original, filler):
    done.configure(GOOD, NEW | {"command": f"echo rate 1; {filler}"})
    (done.folder.parent / "disk").mkdir()
    output = with_own_mounts(
        done,
        "mount -t tmpfs -o size=4M none ../disk && cp -a . ../disk && cd ../disk && "
        f"{{ {RUN}; status=$?; cp -a . ../copy; exit $status; }}",
    )
    assert "No space left on device" in output and "free space" in output
    assert sum(record["status"] == "ok" for record in done.records().values()) == 2
    done.configure(GOOD, NEW)
    done.trainmark("run", "bench.yaml")
    assert_recovered(done, original)


@pytest.mark.parametrize("folder", [".", "results", "reports"])
def test_a_read_only_folder(done, original, folder):
    done.configure(GOOD, NEW)
    path = done / folder
    output = with_own_mounts(done, f"mount --bind -o ro {path} {path} && cd {done.folder} && {RUN}")
    assert "Read-only file system" in output and "its permissions" in output
    done.measure()
    assert_recovered(done, original)


@pytest.mark.parametrize(
    "edit",
    [lambda text: text[:200], lambda text: json.dumps(json.loads(text) | {"wall_time": "fast"})],
    ids=["truncated", "edited"],
)
def test_a_damaged_record_is_named_and_measured_again(done, original, edit):
    damaged, sound = original.records()
    record = done / "results" / damaged / "run.json"
    record.write_text(edit(record.read_text()))
    assert f"{damaged}/run.json is damaged" in done.trainmark("plan", "bench.yaml")
    done.measure()
    assert done.statuses() == {"good": "ok"}
    assert done.records()[sound] == original.records()[sound]
    assert done.records()[damaged]["started"] > original.records()[damaged]["started"]


def test_results_of_a_newer_format_are_left_as_they_are(done):
    for path in done.folder.glob("results/**/*.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    before = {path: path.read_bytes() for path in done.folder.glob("re[sp]*/**/*.*") if path.is_file()}
    for command in (["run", "bench.yaml"], ["run", "bench.yaml", "--config", "tag=new"], ["report"]):
        assert "has format 99" in done.trainmark(*command, passes=False)
    assert {path: path.read_bytes() for path in before} == before
