"""The profiles, on a real Slurm. Each job starts Snakemake twice, so the tests share workflows and jobs."""

import os
import re
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from listeners import watching
from project import BIN, LOOP, RATE, ROOT, Project, finish, loops, printed, require, wait_until
from slurm import GPU_TYPES, NODES

pytestmark = pytest.mark.slurm

EACH = {"throughput": RATE["throughput"] | {"across_ranks": "sum"}}
WHERE = "echo rate 10 on $HOSTNAME with $CUDA_VISIBLE_DEVICES"
WHERE += " as ${RANK}{node_rank} at {master_addr}:{master_port}"
STEP = "in step ${SLURM_STEP_ID:-none} of $SLURM_CPUS_ON_NODE cores"
FORGETFUL = """#!/bin/sh
test -e {folder}/down && echo "Unable to contact slurm controller" >&2 && exit 1
{squeue} "$@" | sed '/COMPLETED\\|CANCELLED/d'
"""
# A model that says from which addresses its process is connected to the others.
CONNECTED = """\
import keras, psutil
def build():
    print("Connected from:", *sorted({each.laddr.ip for each in psutil.Process().net_connections("tcp")}))
    return keras.Sequential([keras.Input([4]), keras.layers.Dense(3)])
"""


@pytest.fixture(autouse=True)
def _free_nodes(slurm):
    yield
    slurm.clear()


def submit(slurm, project, profile="slurm"):
    options = ["--profile", ROOT / "profiles" / profile, "--seconds-between-status-checks", "1"]
    options += ["--slurm-init-seconds-before-status-checks", "1"] if profile == "slurm" else []
    workflow = [BIN / "snakemake", "-s", ROOT / "Snakefile", "--configfile", "bench.yaml"]
    return project.spawn(*slurm.prefix, *workflow, *options)


def status(slurm, project):
    return finish(project.spawn(*slurm.prefix, BIN / "trainmark", "status"), passes=True)


def places(project, **where):
    return sorted(re.findall(r"on (\w+) with (\S*) as (\d+) at (\S+)", project.log(**where)))


def jobs(slurm, project, benchmark):
    """The numbers of those that wait or run, known by their names."""
    listed = (line.split("|") for line in slurm.ask("squeue", "-h", "-o", "%i|%j|%Z"))
    return [
        job
        for job, name, folder in listed
        if folder == str(project.folder) and re.fullmatch(rf"trainmark-{benchmark}-\w+", name)
    ]


@pytest.fixture(scope="module")
def grid(slurm, tmp_path_factory):
    """One workflow in which all goes well, with its `output`."""
    project = Project(tmp_path_factory.mktemp("grid"))
    shapes = [{"nodes": 1, "gpus": 2}, {"nodes": 2, "gpus": 2}, {"workers_per_node": 2, "gpus": 4}]
    typed = {"launcher": "srun", "gpus": 2, "gpu_type": list(GPU_TYPES), "gpu_visibility": "node"}
    each, cpu = {"metrics": EACH}, {"device": "cpu", "metrics": RATE}
    swings = {"command": "echo rate $((1000 + {repeat} % 2 * 14))", "repeats": {"within": "8%", "min": 2}}
    ranks = {"command": f"{{python}} {LOOP} r 20", "launcher": "srun", "nodes": 2, "steps": 5}
    takes = "ulimit -v 200000; {python} -c 'bytearray({batch_size} * 80_000_000); print(\"rate 1\")'"
    project.configure(
        {"name": "srun", "command": WHERE, "launcher": "srun", "cases": shapes, **each},
        {
            "name": "per_node",
            "command": f"{WHERE} {STEP}",
            "launcher": "per_node",
            "nodes": 2,
            "gpus": 4,
            **each,
        },
        {"name": "typed", "command": f"{WHERE} local $SLURM_LOCALID", **typed, **each},
        {"name": "swings", **swings, **cpu},
        loops("a 10", "b 20", device="gpu"),
        {"name": "ranks", **ranks, "device": "cpu", "paired": True},
        {"name": "fits", "command": takes, "batch_size": {"search": [2, 3]}, **cpu},
        defaults={"threads": 1},
    )
    project.output = finish(submit(slurm, project), passes=True)
    return project


def test_each_shape_gets_exactly_its_ranks_and_gpus(grid):
    for nodes, workers in ((1, 2), (2, 2), (2, 4)):
        where = {"benchmark": "srun", "nodes": str(nodes), "workers": str(workers)}
        hosts, gpus, ranks, masters = zip(*places(grid, **where), strict=True)
        assert (len(set(hosts)), len(set(zip(hosts, gpus, strict=True))), len(set(masters))) == (
            nodes,
            workers,
            1,
        )
        assert set(gpus) <= {"0", "1"}
        assert sorted(int(rank[0]) for rank in ranks) == list(range(workers))
        assert grid.value("throughput", **where) == 10 * workers
    assert grid.value("speedup", benchmark="srun", workers="4") == 2
    for node, kind in zip(NODES, GPU_TYPES, strict=True):
        assert [place[:2] for place in places(grid, gpu_type=kind)] == [(node, "0,1")] * 2
        assert sorted(re.findall(r"local (\d)", grid.log(gpu_type=kind))) == ["0", "1"]
    first, second = places(grid, benchmark="per_node")
    assert (first[:3], second[:3], first[3]) == (("n1", "0,1", "0"), ("n2", "0,1", "1"), second[3])
    # No step keeps a GPU's worker from the cores near it.
    assert grid.log(benchmark="per_node").count("of 8 cores") == 2


def test_paired_cells_share_a_job_and_rounds_follow_in_one_invocation(grid):
    assert grid.row("summary", benchmark="swings", metric="throughput")["n"] == "3"
    paired = [record for record in grid.records().values() if record["turns"]]
    assert (len(paired), len({record["job_id"] for record in paired})) == (2, 1)
    assert grid.row("ratios", benchmark="loops")["paired"] == "true"
    step_time = grid.value("step_time", benchmark="ranks")
    assert grid.value("throughput", benchmark="ranks") == pytest.approx(20_000 / step_time)
    assert "It took no turns, because it runs on several nodes" in grid.output


def test_a_search_submits_one_probe_after_another(grid):
    assert grid.value("largest_batch_size") == 2
    probes = [record for record in grid.records().values() if "bytearray" in record["command"]]
    assert sorted(record["status"] for record in probes) == ["ok", "oom"]


def test_the_schedulers_endings_are_reported_and_only_they_are_submitted_again(slurm, project):
    def counted(name, command="true", **keys):
        (project / name).write_text(f"echo {name} >> ran; {command}; echo rate 1 {STEP}")
        (project / name).chmod(0o755)
        return {"name": name, "command": f"./{name}", "metrics": RATE, **keys}

    def running(*names):
        ran = (project / "ran").read_text().split() if (project / "ran").exists() else []
        return next((name for name in names if name in ran), None)

    wait, urgent = "test -e mended || sleep 600", ["--partition=urgent", "--nodelist=n1", "--exclusive"]
    kept = [counted("good", device="cpu"), counted("late", wait, nodelist="n1")]
    kept += [counted("cancelled", wait, nodelist="n2")]
    project.configure(
        *kept,
        counted("preempted", wait, nodelist="n1"),
        counted("rejected", resources={"mem_mb": "1T"}),
        counted("drained", device="cpu", partition="broken", nodelist="n3"),
        counted("too_few", device="cpu", partition="broken", nodes=2, launcher="srun"),
        defaults={"threads": 1},
    )
    workflow, left = submit(slurm, project), {"late", "preempted"}
    wait_until(lambda: running("cancelled"), 300)  # which holds n2, so the others run beside it
    while left:
        wait_until(lambda: running(*left), 300)
        left.remove(name := running(*left))
        if name == "late":
            slurm.ask("scontrol", "update", f"JobId={jobs(slurm, project, name)[0]}", "TimeLimit=0:01")
        else:
            assert slurm.ask("sbatch", *urgent, "--output=/dev/null", "--wrap=true")
    (job,) = jobs(slurm, project, "cancelled")
    assert re.search(rf"Running:\n(.+\n)?  cancelled-\S+ r1 \(job {job}\) on n2\n", status(slurm, project))
    slurm.ask("scancel", job)
    finish(workflow, passes=False)
    endings = {
        "good": ("ok", ""),
        "late": ("timeout", "time limit ended job"),
        "cancelled": ("interrupted", "was cancelled"),
        "preempted": ("interrupted", "was preempted"),
        "rejected": ("failed", "Memory specification can not be satisfied"),
        "drained": ("interrupted", "out of service: n3 (drained: bad fan)"),
        "too_few": ("interrupted", "out of service: n3 (drained: bad fan)"),
    }
    assert project.statuses() == {name: ending[0] for name, ending in endings.items()}
    for name, (_, reason) in endings.items():
        assert reason in project.rows("summary", benchmark=name)[0]["reason"]
        assert reason in project.page()
    assert not slurm.ask("squeue", "-h", "-p", "broken")

    (project / "ran").rename(project / "mended")
    project.configure(*kept, counted("rejected"), defaults={"threads": 1})
    finish(submit(slurm, project), passes=True)
    assert sorted((project / "ran").read_text().split()) == ["cancelled", "late", "rejected"]
    for node in NODES:
        row = project.row("runs", nodelist=node, metric="throughput")
        assert (row["hosts"], row["device"]) == (node, "gpu")
    assert "in step none" in project.log(nodelist="n1")


def test_jobs_outlive_an_edit_the_death_of_their_workflow_and_a_failing_squeue(slurm, project):
    """The real squeue, behind a script that fails, or leaves out the jobs that have ended."""
    (squeue := project / "bin/squeue").parent.mkdir()
    squeue.write_text(FORGETFUL.format(folder=project.folder, squeue=shutil.which("squeue")))
    squeue.chmod(0o755)
    project.env["PATH"] = f"{squeue.parent}:{os.environ['PATH']}"
    held = {"name": "held", "command": "echo rate 1 | tee -a ran", "partition": "held", "metrics": RATE}
    project.configure(held)
    killed = submit(slurm, project)
    wait_until(lambda: jobs(slurm, project, "held"))
    killed.send_signal(signal.SIGKILL)
    killed.communicate()
    shutil.rmtree(project / ".snakemake/locks")

    waits = {"name": "waits", "command": "touch began; until test -e go; do sleep 0.2; done; echo rate 1"}
    gone = {"name": "gone", "command": "gone", "partition": "closed", "repeats": 55}
    project.configure(held, waits | {"metrics": RATE}, gone)
    (project / "down").touch()
    assert "could be submitted twice" in finish(submit(slurm, project), passes=False)
    (project / "down").unlink()
    workflow = submit(slurm, project)
    said = ""
    while not all(words in said for words in ("Waiting for the earlier job", "waits: its partition is down")):
        said += next(workflow.stdout)
    config = (project / "bench.yaml").read_text()
    (project / "bench.yaml").write_text(config.replace("rate 1", "rate 2") + "\n{ broken")
    # All are in the queue at once. Meanwhile the workflow must be free to print.
    rest = ThreadPoolExecutor().submit(lambda: any("Waiting until it" in line for line in workflow.stdout))
    wait_until(lambda: (project / "began").exists() and len(jobs(slurm, project, "gone")) == 55, 300)
    assert len(jobs(slurm, project, "held")) == 1
    listing = status(slurm, project)
    assert re.search(r"Queued:\n.* and 55 more \(jobs .*\): its partition is down", listing)
    assert "57 runs: 0 done, 1 running, 56 queued." in listing

    (project / "down").touch()
    assert rest.result()
    slurm.ask("scancel", "--partition=closed")
    (project / "go").touch()
    (project / "down").unlink()
    with slurm.opened("held"):
        finish(workflow, passes=False)
    assert project.statuses() == {"held": "ok", "waits": "ok", "gone": "interrupted"}
    assert "left the queue without a result" in project.page()
    assert (project / "ran").read_text() == "rate 1\n"
    assert project.value("throughput", benchmark="held") == 1


def test_the_generic_profile(slurm, project):
    project.configure(
        {"name": "b", "command": WHERE, "launcher": "srun", "nodes": 2, "gpus": 2, "metrics": EACH},
        {
            "name": "typed",
            "command": f"{WHERE} $SLURM_JOB_NAME",
            "gpus": 1,
            "gpu_type": "a100-80gb",
            "metrics": EACH,
        },
        {"name": "drained", "command": "true", "partition": "broken", "nodes": 2, "launcher": "srun"},
    )
    finish(submit(slurm, project, profile="generic"), passes=False)
    assert project.statuses() == {"b": "ok", "typed": "ok", "drained": "interrupted"}
    assert [place[:2] for place in places(project, benchmark="b")] == [("n1", "0"), ("n2", "0")]
    assert places(project, benchmark="typed")[0][0] == "n2"
    assert f"trainmark-{project.rows('runs', benchmark='typed')[0]['cell']}-r1" in project.log(
        benchmark="typed"
    )
    assert "n3 (drained: bad fan)" in project.page()


@pytest.mark.tensorflow
def test_built_in_training_across_two_nodes(slurm, project, built_horovod):
    require(shutil.which("mpirun"), "Open MPI")
    strategies = [{"strategy": name} for name in ("horovod", "multi_worker", "parameter_server")]
    mpi = {"strategy_args": {"transport": "mpi"}}
    (project / "own.py").write_text(CONNECTED)
    project.configure(
        {
            "name": "b",
            "model": "own.py:build",
            "workers": 2,
            "nodes": 2,
            "steps": 5,
            "warmup": 0,
            "cases": [*strategies, mpi],
            "env": {"TRAINMARK_INTERFACE": "near"},
        }
    )
    with watching(slurm) as listeners:
        finish(submit(slurm, project), passes=True)
    rows = project.rows("runs", metric="throughput")
    assert [(row["status"], row["hosts"]) for row in rows] == [("ok", "n1 n2")] * 4
    for row in rows:
        assert len({line.split()[0] for line in printed(project, "Final weights", cell=row["cell"])}) == 1
        assert [printed(project, f"Worker {n}", cell=row["cell"])[0][:9] for n in (0, 1)] == [
            "cpu on n1",
            "cpu on n2",
        ]
    assert printed(project, "Connected from", cell=rows[0]["cell"]) == ["192.0.2.1"] * 2
    assert "transport mpi" in project.log(cell=rows[-1]["cell"])
    for row in rows[:-1]:  # srun and Open MPI choose for themselves
        ours = re.compile(rf"\S*python\S* .*{row['cell']}")
        found = {address: list(filter(ours.match, seen)) for address, seen in listeners.items()}
        assert [address for address in found if found[address]] == ["192.0.2.1"], found


@pytest.mark.torch
def test_ddp_and_torchrun_span_two_nodes(slurm, project):
    shutil.copytree(ROOT / "examples", project / "examples")
    script = {"command": "examples/torchrun_script.py", "launcher": "torchrun"}
    cases = [{"label": "built in", "framework": "torch", "model": "mnist_mlp"}, {"label": "mine", **script}]
    project.configure({"name": "b", "cases": cases, "nodes": 2, "steps": 5, "warmup": 1, "timeout": "5m"})
    finish(submit(slurm, project), passes=True)
    for label in ("built in", "mine"):
        row = project.row("runs", label=label, metric="throughput")
        assert (row["status"], sorted(row["hosts"].split())) == ("ok", list(NODES))
        assert "5 steps, 320 samples" in project.log(label=label)
