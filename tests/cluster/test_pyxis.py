"""Images for pyxis, on a real Slurm with a stand-in for the plugin."""

import tempfile
from pathlib import Path

import pytest

import pyxis
from images import PYTHON_PATH, make_sandbox, require_apptainer
from project import BIN, RATE, ROOT, finish
from slurm import Slurm

pytestmark = pytest.mark.slurm

REFERENCE = "nvcr.io#nvidia/pytorch:25.06-py3"
HOLDS_MEMORY = "{python} -c 'import time; held = b\"x\" * 2**27; time.sleep(0.5)'"


@pytest.fixture(scope="module")
def slurm():
    require_apptainer()
    with tempfile.TemporaryDirectory() as folder:  # short enough for a socket
        cluster = Slurm(Path(folder))
        try:
            cluster.wait_until_up()
            yield cluster
        finally:
            cluster.stop()


def configure(project, **keys):
    command = f"{HOLDS_MEMORY}; read n < /marker; echo rate $n with $OF_IMAGE $CONTESTED on $HOSTNAME"
    metrics = {"throughput": RATE["throughput"] | {"across_ranks": "sum"}}
    benchmark = {"name": "boxed", "command": command, "metrics": metrics, "env": {"CONTESTED": "cell"}}
    project.configure(benchmark | {"environment": "ngc"} | keys, environments={"ngc": {"image": REFERENCE}})


def test_planning_submits_no_job(slurm, project):
    (project / "wrapper").write_text('#!/bin/sh\nexec srun "$@"\n')
    (project / "wrapper").chmod(0o755)
    environments = {"ngc": {"image": REFERENCE}, "hidden": {"python": "python3", "prefix": "./wrapper"}}
    benchmark = {"name": "both", "command": "{python} -V", "environment": list(environments)}
    project.configure(benchmark, environments=environments)
    before = slurm.ask("squeue", "--noheader", "--states=all")
    plan = project.spawn(
        *slurm.prefix, BIN / "trainmark", "plan", "bench.yaml", "--profile", ROOT / "profiles/slurm"
    )
    assert "skipped: 1. Runs due: 1" in finish(plan, passes=True)
    assert slurm.ask("squeue", "--noheader", "--states=all") == before


def test_two_nodes_run_in_the_image_and_a_moved_tag_is_not_mixed_in(slurm, project, tmp_path):
    image = make_sandbox(tmp_path / "image")
    project.env = pyxis.install(tmp_path, image) | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    salloc = [*slurm.prefix, "salloc", "--nodes=2", BIN / "trainmark"]
    configure(project, launcher="per_node", nodes=2, workers=2)
    finish(project.spawn(*salloc, "run", "bench.yaml"), passes=True)
    assert project.value("throughput") == 2
    assert "with image cell on n2" in project.log()
    assert 2 * 128 < project.value("cpu_memory_peak") < 2 * 150
    assert "torch=9.9" in project.row("runs", metric="throughput")["software"]
    assert "Runs due: 0" in finish(project.spawn(*salloc, "plan", "bench.yaml"), passes=True)

    (image / PYTHON_PATH[1:] / "torch-9.9.dist-info/METADATA").write_text("Name: torch\nVersion: 10.0\n")
    configure(project, launcher="per_node", nodes=2, workers=2, repeats=2)
    assert "has changed" in finish(project.spawn(*salloc, "run", "bench.yaml"), passes=False)
    assert "Runs due: 2" in finish(project.spawn(*salloc, "plan", "bench.yaml"), passes=True)
