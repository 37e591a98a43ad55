"""Environments with an `image`, in the real Apptainer."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from images import PYTHON_PATH, hosts_software, make_sandbox, require_apptainer
from project import BIN, RATE, Project, loops, wait_until
from trainmark.provenance import images
from trainmark.schema.run import Run
from trainmark.schema.settings import CommandSettings, Environment
from trainmark.schema.spec import Spec
from trainmark.schema.status import Status
from trainmark.system import inputs
from trainmark.system.images import Image, apptainer
from trainmark.system.images.contents import contents_of

SECRET = "hf_0123456789abcdefghij"
AWKWARD = 'a "b" $(echo c) `d`'
LOOKS_AROUND = """\
import importlib.util, json, os, pathlib, sys, time
held = b"x" * 100 * 2**20
seen = {
    "marker": os.path.exists("/marker"),
    "leaks": [name for name in ("of_host", "of_user", "pandas") if importlib.util.find_spec(name)],
    "path": sys.path,
    "cores": sorted(os.sched_getaffinity(0)),
    "env": dict(os.environ),
}
pathlib.Path(f"seen-{seen['marker']}-{os.environ.get('RANK')}").write_text(json.dumps(seen))
time.sleep(0.5)
print("rate 1")
"""


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    require_apptainer()
    return make_sandbox(tmp_path_factory.mktemp("image") / "box")


@pytest.fixture
def bare(tmp_path):
    """An image that has a shell and no Python."""
    require_apptainer()
    return make_sandbox(tmp_path / "bare", with_python=False)


def in_image(project, image, *benchmarks, **environment):
    environments = {"boxed": {"image": str(image)} | environment, "host": {}}
    boxed = [{"environment": "boxed"} | each for each in benchmarks]
    project.configure(*boxed, environments=environments)


@pytest.fixture(scope="module")
def looked(sandbox, tmp_path_factory):
    """One command in the image and on the host, in a folder with an awkward name."""
    folder = tmp_path_factory.mktemp("looked")
    project = Project(folder / "a, b: c")
    user_site = folder / "home/.local/lib" / "python{}.{}".format(*sys.version_info) / "site-packages"
    for module in (folder / "host/of_host.py", user_site / "of_user.py"):
        module.parent.mkdir(parents=True)
        module.touch()
    hosts_path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(folder / "host")]))
    project.env = {"PYTHONPATH": hosts_path, "HOME": str(folder / "home"), "INHERITED": "shell"}
    (project / "look.py").write_text(LOOKS_AROUND)
    env = {"CONTESTED": AWKWARD, "HF_TOKEN": SECRET, "PYTHONPATH": "src"}
    look = {"command": "{python} look.py", "metrics": RATE, "env": env}
    in_image(project, sandbox, look | {"name": "look", "environment": ["boxed", "host"]})
    project.measure()
    return project


def seen_in_image(project):
    return json.loads((project / "seen-True-None").read_text())


def test_a_command_has_the_images_python_and_none_of_the_hosts_packages(looked):
    seen = seen_in_image(looked)
    assert seen["leaks"] == []
    assert seen["path"].index(str(looked / "src")) < seen["path"].index(PYTHON_PATH)
    software = looked.row("runs", environment="boxed", metric="throughput")["software"]
    assert "torch=9.9" in software
    assert "image=" in software


def test_the_cells_variables_and_cores_hold_in_the_image(looked):
    seen = seen_in_image(looked)
    wanted = {"CONTESTED": AWKWARD, "HF_TOKEN": SECRET, "OF_IMAGE": "image", "INHERITED": "shell"}
    assert wanted.items() <= seen["env"].items()
    assert seen["cores"] == json.loads((looked / "seen-False-None").read_text())["cores"]
    assert SECRET not in json.dumps(looked.records())


def test_apptainers_own_processes_are_not_in_the_memory(looked):
    boxed, host = (looked.value("cpu_memory_peak", environment=name) for name in ("boxed", "host"))
    assert boxed == pytest.approx(host, abs=10)
    assert boxed > 100


def test_only_a_change_of_the_image_is_measured_anew(project, bare):
    command = {"name": "read", "command": "read n < /marker; echo rate $n", "metrics": RATE}
    in_image(project, bare, command)
    project.measure()
    (bare / "marker").touch()
    assert "Runs due: 0" in project.trainmark("plan", "bench.yaml")
    stat = (bare / "marker").stat()
    (bare / "marker").write_text("2\n")
    os.utime(bare / "marker", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    project.measure()
    assert project.value("throughput") == 2
    project.env = {"APPTAINER_BIND": f"{project / 'bench.yaml'}:/marker"}
    assert "APPTAINER_BIND is new" in project.trainmark("plan", "bench.yaml")


def test_a_run_during_which_the_image_changes_has_no_number(project, bare):
    in_image(project, bare, {"name": "edit", "command": f"echo rate 1 > {bare}/marker; echo rate 1"})
    project.measure(passes=False)
    assert "has changed while the cell was measured" in project.row("summary")["reason"]


def test_an_image_is_read_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(inputs, "YOUNG_NS", 0)
    (image := tmp_path / "large.sif").write_text("contents")
    first = contents_of(image)
    monkeypatch.setattr(inputs, "file_digest", lambda path: pytest.fail(f"read {path} again"))
    monkeypatch.chdir(tmp_path)  # as for another project
    assert first
    assert contents_of(image) == first


def test_a_gpu_cell_gets_the_driver_and_a_link_makes_a_folder_visible(project, bare, monkeypatch):
    monkeypatch.chdir(project.folder)
    (project / "data").symlink_to("/usr/share")
    assert "--nv" not in apptainer.command(Image(str(bare)))
    command = apptainer.command(Image(str(bare)), on_gpu=True)
    assert "--nv" in command
    listed = subprocess.check_output([*command, "sh", "-c", "echo data/*"], text=True)
    assert listed.split() == sorted(map(str, Path("data").glob("[!.]*")))


def test_cells_take_turns_in_an_image(project, sandbox):
    in_image(project, sandbox, loops("a 5", "b 5"))
    project.measure()
    assert all(run["turns"] > 1 for run in project.records().values())
    assert len(project.rows("summary", metric="throughput", status="ok")) == 2


@pytest.mark.torch
def test_built_in_training_runs_in_an_image(project, bare):
    project.env = hosts_software()
    training = {"name": "ddp", "framework": "torch", "model": "mnist_mlp", "strategy": "ddp", "workers": 2}
    training |= {"steps": 2, "warmup": 1, "setup": ["test -e /marker"]}
    in_image(project, bare, training, python=sys.executable)
    project.measure()
    assert project.value("throughput") > 0


def test_nothing_of_a_sif_outlives_a_killed_workflow(project, bare):
    image = project / "bare.sif"
    subprocess.run(["apptainer", "--silent", "build", "--mksquashfs-args=-noD", image, bare], check=True)
    command = {"name": "wait", "command": "sleep 600 & echo > up; wait", "env": {"HF_TOKEN": SECRET}}
    in_image(project, "bare.sif", command)
    workflow = project.spawn(BIN / "trainmark", "run", "bench.yaml")
    wait_until((project / "up").exists)
    processes = psutil.Process(workflow.pid).children(recursive=True)
    assert "sleep" in [each.name() for each in processes]
    assert not [each for each in processes if SECRET in " ".join(each.cmdline())]
    os.killpg(workflow.pid, signal.SIGKILL)
    workflow.communicate()
    wait_until(lambda: not any(each.is_running() and each.status() != "zombie" for each in processes), 30)


def test_planning_names_what_is_wrong_with_an_image(project, bare):
    (project / "broken.sif").write_text("no image")
    make_sandbox(project / "only-sh", programs=["sh"], with_python=False)
    expected = {
        "gone.sif": "does not exist",
        "broken.sif": "Apptainer cannot start a shell",
        "only-sh": "has no bash",
        str(bare): "python3 does not start in the image",
        "nvcr.io#nvidia/pytorch:25.06-py3": "runs only in a Slurm job",
        "oras://example.org/image:1": "apptainer pull",
    }
    environments = {f"e{number}": {"image": image} for number, image in enumerate(expected)}
    benchmark = {"name": "each", "command": "python3 -V", "environment": list(environments)}
    project.configure(benchmark, environments=environments)
    project.measure(passes=False)
    for name, cause in zip(environments, expected.values(), strict=True):
        row = project.row("summary", environment=name)
        assert row["status"] == "skipped"
        assert cause in row["reason"]


def test_planning_says_that_apptainer_is_missing(project):
    project.env = {"PATH": str(BIN)}
    (project / "x.sif").touch()
    in_image(project, "x.sif", {"name": "one", "command": "true"})
    assert "needs Apptainer, which is not on PATH" in " ".join(
        project.call("plan", "bench.yaml").stdout.split()
    )


@pytest.mark.parametrize(
    ("prefix", "remedy"),
    [
        ("srun -N1 --container-image nvcr.io#a/b:1", 'write image: "nvcr.io#a/b:1"'),
        ("env A=1 /usr/bin/srun --container-image=./x.sqsh", 'write image: "./x.sqsh"'),
        ("salloc", "Remove it"),
    ],
)
def test_a_prefix_that_would_submit_a_job_is_refused(project, prefix, remedy):
    environments = {"boxed": {"python": "python3", "prefix": prefix}}
    project.configure({"name": "one", "command": "true", "environment": "boxed"}, environments=environments)
    assert remedy in project.trainmark("plan", "bench.yaml", passes=False)


@pytest.mark.parametrize(
    ("name", "is_for_pyxis"),
    [
        ("ubuntu:24.04", True),
        ("nvcr.io#nvidia/pytorch", True),
        ("docker://nvcr.io/nvidia/pytorch@sha256:00", True),
        ("images/torch.sqsh", True),
        ("images/torch", False),
        ("pytorch:25.06.sif", False),
        ("./pytorch:25.06", False),
    ],
)
def test_the_name_of_an_image_says_what_starts_it(name, is_for_pyxis):
    assert Image(name).is_for_pyxis == is_for_pyxis


def test_a_tag_that_the_registry_has_moved_makes_a_run_stale(tmp_path, monkeypatch):
    (tmp_path / "enroot").write_text('#!/bin/sh\ntest "$*" = "digest docker://moved:1" && echo sha256:new\n')
    (tmp_path / "enroot").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    spec = Spec(
        "cell", CommandSettings(command="true", interpreter=Environment(image="moved:1")), {}, {}, None
    )
    old, new = (Run(Status.OK, software={images.DIGEST: each}) for each in ("sha256:old", "sha256:new"))
    assert list(images.changes(old, spec))
    assert not list(images.changes(new, spec))


def test_other_packages_behind_a_tag_make_earlier_runs_stale(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    settings = CommandSettings(command="true", interpreter=Environment(image="image:1"))
    spec, run = Spec("cell", settings, {}, {}, None), Run(Status.OK, software={"image": "old"})
    images.remember(spec, run.software)
    assert not list(images.changes(run, spec))
    images.remember(spec, {"image": "new"})
    assert list(images.changes(run, spec))
