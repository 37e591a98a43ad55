"""Images for pyxis, on a real Slurm with a stand-in for the plugin."""

import pytest

import pyxis
from images import PYTHON_PATH, make_sandbox, require_apptainer
from project import BIN, ROOT, finish
from slurm import running_slurm

pytestmark = pytest.mark.slurm

REFERENCE = "nvcr.io#nvidia/pytorch:25.06-py3"
HOLDS_MEMORY = "{python} -c 'import time; held = b\"x\" * 2**27; time.sleep(0.5)'"


@pytest.fixture(scope="module")
def slurm():
    require_apptainer()
    with running_slurm() as cluster:
        yield cluster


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
    moves_the_tag = f"echo Version: 10.0 > {image}{PYTHON_PATH}/torch-9.9.dist-info/METADATA"
    reports = "read n < /marker; echo rate $n with $OF_IMAGE $CONTESTED on $HOSTNAME"
    benchmark = {"name": "boxed", "command": f"{HOLDS_MEMORY}; {reports}; {moves_the_tag}", "repeats": 2}
    benchmark |= {"launcher": "per_node", "nodes": 2, "workers": 2, "env": {"CONTESTED": "cell"}}
    project.configure(benchmark | {"environment": "ngc"}, environments={"ngc": {"image": REFERENCE}})
    finish(project.spawn(*slurm.prefix, "salloc", "--nodes=2", BIN / "trainmark", "run", "bench.yaml"), False)

    first, second = sorted(project.records().values(), key=lambda run: run["started"])
    assert (first["status"], first["software"]["torch"]) == ("ok", "9.9")
    assert 2 * 128 < first["cpu_memory_peak"] < 2 * 150
    assert "rate 1 with image cell on n2" in project.log()
    assert second["diagnostic"]["code"] == "image_changed_meanwhile"
