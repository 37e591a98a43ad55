"""Runs beside other programs, which the test starts on the run's own core."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from project import RATE

pytestmark = pytest.mark.alone

SPINS = "import time\nend = time.time() + 1.3\nwhile time.time() < end: pass\nprint('rate 1')"


@contextmanager
def load(cores, each):
    spin = [sys.executable, "-c", "while True: pass"]
    # Each in a session of its own, since the kernel may share a core among sessions first.
    hogs = [
        subprocess.Popen(["taskset", "-c", str(core), *spin], start_new_session=True)
        for core in cores
        for _ in range(each)
    ]
    try:
        yield
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


def attempts(project):
    paths = project.folder.glob("results/*/attempts/*/run.json")
    return [json.loads(path.read_text())["status"] for path in paths]


def test_a_run_that_waits_behind_others_is_tried_three_times_and_has_no_number(project):
    (project / "spins.py").write_text(SPINS)
    spins = {"name": "spins", "command": "{python} spins.py"}
    top = {"defaults": {"device": "cpu", "metrics": RATE}, "other_load": "25%"}
    project.configure(
        spins,
        {"name": "accepts", "command": "{python} spins.py accepts", "other_load": "100%"},
        # As under `docker run`: the work that it has asked for goes on outside its process tree.
        {"name": "delegates", "command": "sleep 1.3; echo rate 1"},
        **top,
    )
    with load([min(os.sched_getaffinity(0))], each=3):
        project.measure(passes=False)
    assert project.statuses() == {"spins": "invalid", "accepts": "ok", "delegates": "ok"}
    row = project.row("summary", benchmark="spins")
    assert row["value"] == ""
    assert "waited behind other programs" in row["reason"]
    assert "disturbed=yes" in project.rows("runs", benchmark="spins")[0]["hardware"]
    assert attempts(project) == ["invalid", "invalid"]
    crowded = {"name": "crowded", "command": "for n in 1 2 3; do {python} spins.py & done; wait"}
    project.configure(spins, crowded, **top)
    project.measure()
    assert project.statuses() == {"spins": "ok", "crowded": "ok"}  # its own processes are no other load
    row = project.row("summary", benchmark="spins", metric="throughput")
    assert (row["status"], row["value"], row["warnings"]) == ("ok", "1", "")
