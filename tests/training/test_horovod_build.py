"""The build's guards, each on an empty cache. The whole build runs once per user, for the training tests."""

import os
import signal
import sys

import pytest

from project import RATE, ROOT, finish, wait_until
from trainmark.system import interpreter

pytestmark = [
    pytest.mark.tensorflow,
    pytest.mark.skipif(
        bool(interpreter.OURS.package_folder("horovod")), reason="Horovod is installed, so nothing is built"
    ),
]

BENCHMARKS = [
    {"name": "horovod", "model": "mnist_mlp", "steps": 1, "warmup": 0, "workers": 1},
    {"name": "plain", "command": "echo rate 1", "metrics": RATE},
]


@pytest.fixture
def fresh(project):
    project.env = {"XDG_CACHE_HOME": str(project / "cache")}
    project.configure(*BENCHMARKS)
    return project


def builds(project):
    return [path for path in project.folder.glob("cache/trainmark/horovod/*") if path.is_dir()]


def build_log(project):
    return "".join(path.read_text() for path in project.folder.glob("cache/trainmark/horovod/*.log"))


def test_without_a_compiler_the_rest_runs(fresh):
    fresh.env["CXX"] = "no-such-compiler"
    assert "Install a C++17 compiler" in fresh.run()
    assert fresh.statuses() == {"horovod": "skipped", "plain": "ok"}


def test_a_failed_build_names_its_log_and_the_rest_runs(fresh):
    fresh.env["CXX"] = "false"
    output = fresh.run(passes=False)
    assert "the Horovod build failed while compiling" in output
    assert fresh.statuses() == {"horovod": "pending", "plain": "ok"}
    assert "If its build failed, see" in fresh.page()
    assert "CMake Error" in build_log(fresh)
    assert not builds(fresh)


def test_a_second_build_waits_and_an_interrupted_one_leaves_nothing(fresh):
    workflow = fresh.start()
    wait_until(lambda: "Building CXX object" in build_log(fresh), seconds=600)
    second = fresh.spawn(sys.executable, "-m", "trainmark.prepare", "horovod")
    assert "waiting" in second.stdout.readline()
    for process in (second, workflow):
        os.killpg(process.pid, signal.SIGINT)
        assert "was interrupted" in finish(process, passes=False)
    assert not builds(fresh)
    assert not fresh.records(), "a timed run started beside the build"


def test_a_source_with_another_checksum_is_refused(fresh, tmp_path):
    (tmp_path / "horovod-0.28.1.tar.gz").write_text("something else")
    fetch = [
        sys.executable,
        "-m",
        "pip",
        "download",
        "-q",
        "-d",
        tmp_path,
        "-r",
        ROOT / "envs/horovod-tools.txt",
    ]
    finish(fresh.spawn(*fetch), passes=True)
    fresh.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path)}
    output = finish(fresh.spawn(sys.executable, "-m", "trainmark.prepare", "horovod"), passes=False)
    assert "DO NOT MATCH THE HASHES" in output
    assert not builds(fresh)


def test_a_horovod_that_imports_is_used_as_it_is(fresh, built_horovod):
    fresh.env |= {"PYTHONPATH": str(built_horovod), "CXX": "no-such-compiler"}
    fresh.run()
    assert fresh.statuses() == {"horovod": "ok", "plain": "ok"}
    assert not builds(fresh)
