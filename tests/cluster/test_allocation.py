"""`trainmark run` inside an allocation of a real Slurm."""

import json
import re
import shlex

import pytest

from project import BIN, RATE, finish, loops, wait_until
from slurm import NODES

pytestmark = pytest.mark.slurm

RUN = [str(BIN / "trainmark"), "run", "bench.yaml"]
# Told to stop, it ends early with status 0, and has printed a number by then.
POLITE = "trap 'exit 0' TERM; echo rate 1; test -e resumed || { touch on-$(hostname); sleep 600 & wait; }"
POLITE += "; echo rate 3"
NESTED = "{python} -c \"from trainmark.workflow.pool import find_pool; print('rate', 1 + bool(find_pool()))\""


def test_all_shapes_run_in_the_one_job(slurm, project):
    each = {"throughput": RATE["throughput"] | {"across_ranks": "sum"}}
    wide = {"command": "echo rate 1 on $HOSTNAME with $CUDA_VISIBLE_DEVICES", "launcher": "srun"}
    project.configure(
        {"name": "wide", **wide, "nodes": 2, "gpus": 4, "device": "gpu", "threads": 1, "metrics": each},
        {"name": "nested", "command": NESTED, "nodelist": "n2", "metrics": RATE},
        {"name": "elsewhere", "command": "true", "partition": "urgent"},
        loops("a 10", "b 10", seconds=0.3),
    )
    project.env["TRAINMARK_MACHINE_LOCK"] = str(project / "lock")
    output = finish(project.spawn(*slurm.prefix, "salloc", "-N2", "--gpus-per-node=2", *RUN), passes=True)

    assert project.statuses() == {"wide": "ok", "nested": "ok", "elsewhere": "skipped", "loops": "ok"}
    assert "it asks for the partition urgent" in output
    records = project.records().values()
    assert {each["job_id"] for each in records} == set(re.findall(r"Granted job allocation (\d+)", output))
    places = re.findall(r"on (\w+) with (\S+)", project.log(benchmark="wide"))
    assert sorted(places) == [(node, gpu) for node in NODES for gpu in "01"]
    assert project.value("throughput", benchmark="nested") == 1
    assert [each["hosts"] for each in records if "find_pool" in each["command"]] == [["n2"]]
    one, other = (each for each in records if each["turns"])
    assert (one["session"], one["hosts"]) == (other["session"], other["hosts"])


def test_the_end_of_a_job_loses_only_the_runs_that_it_cut(slurm, project):
    project.configure(
        {"name": "quick", "command": "echo rate 7", "metrics": RATE},
        {"name": "long", "command": POLITE, "repeats": 2, "metrics": RATE},
    )
    submit = ["sbatch", "--parsable", "--nodes=2", "--output=job.log", f"--wrap=exec {shlex.join(RUN)}"]
    job = finish(project.spawn(*slurm.prefix, *submit), passes=True).strip()
    try:
        wait_until(lambda: all((project / f"on-{node}").exists() for node in NODES))
        before = project.records()
    finally:
        slurm.ask("scancel", job)
    wait_until(lambda: not slurm.ask("squeue", "-h", "-j", job))

    cut = [each for each in project.records().values() if each["status"] != "ok"]
    assert sorted(each["hosts"] for each in cut) == [["n1"], ["n2"]]
    assert {each["status"] for each in cut} == {"interrupted"}
    assert all(f"Slurm job {job} has ended" in each["reason"] for each in cut)

    # What a workflow leaves that Slurm has killed on another node.
    owner = {"host": "n1", "pid": 1, "started": 0, "job": job, "restarts": ""}
    (project / ".snakemake/trainmark/owners/n1-1").write_text(json.dumps(owner))
    (project / ".snakemake/locks").mkdir(exist_ok=True)
    (project / ".snakemake/locks/0.output.lock").write_text("reports/index.html\n")
    (project / "resumed").touch()
    finish(project.spawn(*slurm.prefix, "salloc", "--nodelist=n2", *RUN), passes=True)

    assert project.value("throughput", benchmark="long") == 1.5  # the harmonic mean of both rates
    assert [name for name, each in project.records().items() if each == before[name]] == [
        name for name, each in before.items() if each["command"] == "echo rate 7"
    ]
    assert project.value("throughput", benchmark="quick") == 7
