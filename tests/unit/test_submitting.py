"""What `trainmark submit` asks for, and what `status`, `plan` and `init` say. A table stands in for Slurm."""

import os
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import snakemake_executor_plugin_slurm as plugin
import snakemake_executor_plugin_slurm_jobstep as job_step

from trainmark.cli.init import write_profile
from trainmark.cli.plan import plan as show_plan
from trainmark.cli.status import status
from trainmark.cli.submit import submit
from trainmark.messages.errors import UserError
from trainmark.plan.stored.plan_file import write_plan
from trainmark.report.terminal.node_hours import hours_needed
from trainmark.schema.files import log_path
from trainmark.schema.run import Run, now
from trainmark.schema.status import Status
from trainmark.store import Store
from trainmark.workflow import snakemake_internals, squeue
from trainmark.workflow.slurm import commands, ending, nodes, submissions
from trainmark.workflow.slurm.profile import profile_resources
from trainmark.workflow.slurm.waiting import blocked_jobs

SINFO = """\
a1|gpu*|64|500000|gpu:a100:4(S:0-1)|ib,big|2-00:00:00|idle|none
a2|gpu*|64|500000|gpu:a100:4(S:0-1)|ib,big|2-00:00:00|allocated|none
a3|gpu*|64|500000|gpu:a100:4(S:0-1)|ib,big|2-00:00:00|drained*|bad fan | ticket 7
v1|gpu*|32|100000|gpu:v100:2|ib|2-00:00:00|idle~|none
c1|cpu|8|16000|(null)|(null)|30:00|mixed|none
"""


@pytest.fixture
def cluster(monkeypatch):
    """It has the `jobs` that sbatch was given, each as its options, and the `states` that squeue shows."""
    fake = SimpleNamespace(jobs=[], states={})

    def ask(program, *options, script=""):
        if program == "sbatch":
            fake.jobs.append(dict(option.lstrip("-").partition("=")[::2] for option in options))
            fake.states[str(len(fake.jobs))] = "PENDING"
            return f"{len(fake.jobs)}\n"
        if program == "squeue":
            facts = ["", str(Path.cwd()), "name", "Priority", "2030-01-02 03:04", "gpu", "1", *[""] * 6]
            return "".join("\x1f".join([*job, *facts]) + "\n" for job in fake.states.items())
        return SINFO if program == "sinfo" else ""

    for module in (nodes, squeue, submissions, ending):
        monkeypatch.setattr(module, "ask", ask)
    monkeypatch.setattr(commands, "is_installed", lambda: True)
    return fake


def configure(*benchmarks, file="c.yaml"):
    listed = ", ".join(f"{{name: b{n}, command: x{n}, {keys}}}" for n, keys in enumerate(benchmarks))
    Path(file).write_text(f"repeats: 1\nbenchmarks: [{listed}]")
    return Path(file)


WIDE = "launcher: srun, workers_per_node: 4"


@pytest.mark.parametrize(
    ("benchmarks", "options", "expected"),
    [
        (["device: cpu"], {}, {"partition": "gpu", "nodes": "1", "gres": None, "mem": "0", "exclusive": ""}),
        (["device: auto"], {}, {"gres": "gpu:1"}),
        (["device: auto"], {"partition": "cpu"}, {"gres": None, "partition": "cpu"}),
        ([f"{WIDE}, gpus: [4, 8]", "device: cpu"], {}, {"nodes": "2", "gres": "gpu:4", "mincpus": "16"}),
        (["gpus: 1, gpu_type: v100"], {}, {"gres": "gpu:v100:1", "nodelist": None}),
        (["gpus: 1, gpu_type: [v100, a100]"], {}, {"gres": "gpu:1", "nodelist": "a1,v1", "nodes": "2"}),
        (["gpus: 1, nodelist: [a1, a2, a3]"], {}, {"nodelist": "a[1-2]", "nodes": "2"}),
        (["device: cpu, nodelist: c1, threads: 99"], {}, {"partition": "cpu", "mincpus": "8"}),
        (["constraint: big", "gpus: 1"], {"nodes": 2}, {"constraint": "big", "nodes": "2"}),
        (
            ["resources: {memory: 1G, account: me}", "resources: {memory: 2G}"],
            {},
            {"mem": "2048", "account": "me"},
        ),
        (["resources: {memory: 200G}", "gpus: 1"], {}, {"mem": "0", "exclude": "v1"}),
        (
            ["partition: [gpu, cpu]"],
            {"partition": "cpu", "account": "us"},
            {"partition": "cpu", "account": "us"},
        ),
        (["resources: {time: 2h}, repeats: 3"], {}, {"time": "366"}),
        (["timeout: 50s, repeats: {within: 1%, max: 20}"], {}, {"time": "25"}),
        (["timeout: 50s, repeats: 20"], {"nodes": 2}, {"time": "16"}),
        (["timeout: 9h, partition: cpu"], {}, {"time": "30"}),
        (["gpus: 1"], {"time": "1-02:30"}, {"time": "1590"}),
        (["gpus: 1"], {"time": "1.5h"}, {"time": "90"}),
    ],
)
def test_the_allocation_fits_the_cells(cluster, benchmarks, options, expected):
    submit(configure(*benchmarks), **options)
    (job,) = cluster.jobs
    assert {name: job.get(name) for name in expected} == expected


@pytest.mark.parametrize(
    ("benchmarks", "options", "words"),
    [
        (["partition: [gpu, cpu]"], {}, "partitions cpu and gpu.* --partition cpu"),
        (["gpus: 1"], {"partition": "gpus"}, "no partition 'gpus'.*Did you mean 'gpu'"),
        (["nodelist: a3"], {}, r"out of service: a3 \(drained: bad fan \| ticket 7\)"),
        ([f"{WIDE}, gpus: 12"], {}, "out of service: a3"),
        ([f"{WIDE}, gpus: 16"], {}, "needs 4 nodes with 4 GPUs, and the partition gpu has 3"),
        ([f"{WIDE}, gpus: 4", "gpus: 1, gpu_type: v100"], {}, "no one allocation holds all cells"),
        (["resources: {account: a}", "resources: {account: b}"], {}, "one slurm_account.* a and b"),
        (["gpus: 1"], {"nodes": 4}, "need 4 nodes, and the partition gpu has 3.*Out of service: a3"),
        (["gpus: 1"], {"nodelist": "a[1"}, "no list of nodes"),
        (["gpus: 1"], {"time": "soon"}, "--time is 'soon'"),
        (["partition: cpu"], {"time": "2h"}, "allows 30 minutes"),
    ],
)
def test_what_no_allocation_can_hold_is_refused(cluster, benchmarks, options, words):
    with pytest.raises(UserError, match=words):
        submit(configure(*benchmarks), **options)
    assert not cluster.jobs


def test_without_slurm_submit_says_what_to_do_and_status_works(monkeypatch, plan, capsys):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UserError, match=r"no Slurm here.*trainmark run c\.yaml"):
        submit(configure("device: cpu"))
    status()
    assert "Nothing has been submitted or measured" in capsys.readouterr().out
    write_plan(
        Store(),
        made := plan(
            "repeats: 4\nbenchmarks: [{name: b, command: x, metrics: {throughput: 'rate (.+)'}}]", tag="t"
        ),
    )
    Store().write_spec(spec := made.cells[0].spec)
    Store().write_run(spec.cell, 1, Run(Status.OK, started=now(), ended=now()))
    Store().write_run(spec.cell, 2, Run(Status.FAILED, "it broke", started=now(), ended=now()))
    Store().write_run(spec.cell, 3, Run(Status.OK, started=now(), ended=now()))
    log_path(spec.cell, 1).write_text("rate 5\n")
    log_path(spec.cell, 3).write_text("no number\n")
    before = {path: path.stat().st_mtime_ns for path in Path().rglob("*")}
    status()
    said = capsys.readouterr().out
    assert (
        f"{spec.cell} r2: failed: it broke" in said and "4 runs: 1 done, 1 failed, 1 invalid, 1 due." in said
    )
    assert {path: path.stat().st_mtime_ns for path in Path().rglob("*")} == before


def test_a_profile_is_written_once_and_read_as_it_is_saved(cluster):
    write_profile("slurm", folder := Path("site"))
    text = (file := folder / "config.yaml").read_text()
    file.write_text(text.replace("# slurm_", "slurm_").replace("partition: gpu", "partition: cpu"), "utf-16")
    with pytest.raises(UserError, match="exists"):
        write_profile("generic", folder)
    assert profile_resources(folder)["slurm_account"] == "my_project"
    submit(configure("threads: 1"), profile=folder)
    expected = {"partition": "cpu", "account": "my_project", "threads-per-core": "1"}
    assert expected.items() <= cluster.jobs[0].items()


def test_a_config_has_one_job_at_a_time_and_a_folder_one_that_runs(cluster, capsys):
    for _ in range(2):
        submit(configure("gpus: 1"))
    with pytest.raises(UserError, match=r"before your edit.*scancel 1"):
        submit(configure("gpus: 1, threads: 2"))
    submit(configure("gpus: 1", file="other.yaml"))
    assert [job.get("dependency") for job in cluster.jobs] == [None, "afterany:1"]
    status(Path("c.yaml"))
    waits = (
        "waits: jobs with a higher priority come first (Priority); Slurm expects it to start at 2030-01-02"
    )
    assert f"Job 1 (c.yaml) {waits}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("state", "log", "words"),
    [
        ("TIMEOUT", "", "reached its time limit"),
        (
            "",
            "slurmstepd: error: *** JOB 1 ON a1 CANCELLED AT 2030-01-02T03:04:05 DUE TO TIME LIMIT ***",
            "time limit",
        ),
        ("", "slurmstepd: error: *** JOB 1 ON a1 CANCELLED AT 2030-01-02T03:04:05 ***", "was cancelled"),
        ("", "", "Slurm no longer knows why"),
    ],
)
def test_status_says_how_a_job_ended_and_how_to_go_on(cluster, capsys, state, log, words):
    submit(configure("gpus: 1"), account="me", config=["tag=t"], further=["rerun=*"])
    cluster.states = {"1": state} if state else {}
    submissions.submissions()[0].log.write_text(log)
    capsys.readouterr()
    status()
    said = capsys.readouterr().out
    assert words in said.splitlines()[0] and "submit c.yaml --account me --config tag=t\n" in said


def test_only_a_job_that_needs_a_faulty_node_is_blocked(cluster):
    job = squeue.SlurmJob("PENDING", "", ".", reason="ReqNodeNotAvail, UnavailableNodes:a3", partition="gpu")
    jobs = {
        "named": job._replace(required_nodes="a[2-3]"),
        "wide": job._replace(least_nodes="3", gres="gres:gpu:a100:4"),
        "busy": job._replace(required_nodes="a2"),
        "any kind": job._replace(least_nodes="3", gres="gres/gpu:2"),
        "draining": job._replace(state="RUNNING", required_nodes="a3"),
    }
    assert list(blocked_jobs(jobs)) == ["named", "wide"]


def test_plan_counts_node_hours_and_says_what_it_cannot_know(entries, capsys):
    (planned,) = entries("command: x, gpus: 8, nodes: 2, launcher: srun")
    new, limited = planned.spec, replace(planned.spec, timeout=7200)
    timed = replace(limited, settings=replace(new.settings, seconds=90))
    assert hours_needed([new] * 3, {new.cell: 1800}) == "They need about 3 node-hours and 12 GPU-hours."
    assert hours_needed([new], {}) == "If each takes an hour, they need 2 node-hours and 8 GPU-hours."
    assert hours_needed([timed], {}) == (
        "They need more than 0.05 node-hours and 0.2 GPU-hours, "
        "and at most 4 node-hours and 16 GPU-hours by their time limits."
    )
    write_profile("slurm", Path("site"))
    show_plan(Path("c.yaml"), profile=Path("site"))
    assert "at most 10 node-hours and 40 GPU-hours" in capsys.readouterr().out


def test_the_plugin_keeps_the_log_folders_of_waiting_jobs_and_slurm_conf(monkeypatch):
    for module, name in [
        (plugin, "delete_empty_dirs"),
        (plugin, "delete_slurm_environment"),
        (job_step, "subprocess"),
    ]:
        monkeypatch.setattr(module, name, getattr(module, name))
    monkeypatch.setenv("SLURM_CONF", "site.conf")
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    snakemake_internals.mend_slurm_plugins()
    plugin.delete_slurm_environment()
    assert [name for name in os.environ if name.startswith("SLURM_")] == ["SLURM_CONF"]

    (waiting := Path("logs/rule_train/cell")).mkdir(parents=True)
    (old := Path("logs/1.log")).touch()
    os.utime(old, (time.time() - 11 * 86400,) * 2)
    workflow, logger = (
        SimpleNamespace(executor_settings=plugin.ExecutorSettings()),
        SimpleNamespace(info=print),
    )
    plugin.Executor.clean_old_logs(
        SimpleNamespace(workflow=workflow, logger=logger, slurm_logdir=Path("logs"))
    )
    assert waiting.exists() and not old.exists()
