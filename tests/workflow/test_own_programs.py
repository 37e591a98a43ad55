"""Commands under each launcher and environment, existing logs, and task files."""

import gzip
import json
import shutil
import subprocess
import sys

import pytest

from project import RATE, ROOT, Project, finish, wait_until

EACH = {"throughput": RATE["throughput"] | {"across_ranks": "sum"}}
AWKWARD = "a b; $(touch hacked) '\" \\ {workers}"


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("own"))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / "other"], check=True)
    (project / "t.cfg").write_text(
        "[t]\npatterns = ['rate (\\d+)']\nmetrics = ['speed']\ncompute_method = ['last']\n"
        "command_to_execute = echo rate 7 --epochs 5 --gpus 8\nnum_gpus = 8"
    )
    (project / "spawn.sh").write_text("RANK=0 $1 -c 'print(\"rate 5\")'; RANK=1 $1 -c pass")
    project.configure(
        {
            "name": "horovod",
            "command": "echo rate 1$HOROVOD_RANK of $HOROVOD_SIZE",
            "launcher": "horovod",
            "workers": 3,
            "metrics": EACH,
        },
        {
            "name": "srun",
            "command": "echo rate 1$SLURM_PROCID",
            "launcher": "srun",
            "workers": [1, 2],
            "metrics": EACH,
        },
        {
            "name": "per_node",
            "command": "echo rate {nodes}{node_rank}{workers_per_node}",
            "launcher": "per_node",
            "workers": 2,
        },
        {"name": "spawns", "command": "sh spawn.sh {python} {workers}", "workers": [1, 2]},
        {"name": "literal", "command": "printf '<%s>' {p} \"{p}\"; echo rate 1", "params": {"p": AWKWARD}},
        {
            "name": "envs",
            "command": "echo rate 1 $WRAPPED {python} $(which python)",
            "environment": ["other", "wrapped", "absent"],
        },
        {"name": "setup", "command": "echo rate $FROM_SETUP", "setup": ["X=4", "export FROM_SETUP=$X"]},
        {
            "name": "secret",
            "command": "echo rate ${#HF_TOKEN}",
            "env": {"HF_TOKEN": "hf_abcdefgh", "MAX_TOKENS": "many"},
        },
        {"name": "forbids", "command": "echo rate 1 NCCL WARN", "forbid": "NCCL WARN"},
        {"name": "runaway", "command": f"echo {'a' * 60}!", "metrics": {"throughput": r"(?:a+)+ (\d)"}},
        {"name": "floods", "command": "yes", "log_limit": "4MiB"},
        {"name": "tasks", "tasks": "t.cfg", "task": "all", "gpus": 0, "epochs": [1, 2], "metrics": {}},
        defaults={"device": "cpu", "metrics": RATE},
        environments={
            "other": {"python": "other/bin/python"},
            "wrapped": {"prefix": "env 'WRAPPED=in a box'"},
            "absent": {"python": "nowhere/python"},
        },
    )
    project.measure(plots=True, passes=False)
    return project


@pytest.mark.parametrize(("workers", "text"), [("1", "started 2 ranks"), ("2", "per_worker: true")])
def test_the_rate_of_a_rank_that_a_script_started_is_not_taken_for_the_total(ran, workers, text):
    row = ran.row("summary", benchmark="spawns", workers=workers)
    assert (row["status"], row["value"]) == ("invalid", "")
    assert text in row["reason"]


def test_launchers_start_each_rank_or_node_once(ran):
    assert ran.value("throughput", benchmark="horovod") == 10 + 11 + 12
    assert ran.log(benchmark="horovod").count("of 3") == 3
    assert ran.value("speedup", benchmark="srun", workers="2") == 2.1
    assert ran.log(benchmark="per_node") == "rate 102\n"


def test_a_param_stays_one_literal_argument(ran):
    assert ran.log(benchmark="literal").startswith(f"<{AWKWARD}><{AWKWARD}>rate")
    assert not (ran / "hacked").exists()


def test_environments_are_an_axis(ran):
    python = ran / "other/bin/python"
    assert ran.log(environment="other") == f"rate 1 {python} {python}\n"
    assert ran.log(environment="wrapped").startswith(f"rate 1 in a box {sys.executable}")
    assert "does not start" in ran.row("summary", environment="absent")["reason"]
    assert ran.value("throughput", benchmark="setup") == 4


def test_a_secret_reaches_the_program_and_no_file(ran):
    assert ran.value("throughput", benchmark="secret") == len("hf_abcdefgh")
    written = [
        path for folder in ("results", "reports") for path in (ran / folder).rglob("*") if path.is_file()
    ]
    assert not [path for path in written if b"hf_abcdefgh" in path.read_bytes()]
    assert json.loads(ran.rows("summary", benchmark="secret")[0]["env"])["MAX_TOKENS"] == "many"


@pytest.mark.parametrize(
    ("name", "status", "reason"),
    [
        ("forbids", "invalid", "forbid: 'NCCL WARN'"),
        ("runaway", "invalid", "backtracks"),
        ("floods", "failed", "over 4 MiB"),
    ],
)
def test_bad_logs_harm_no_other_result(ran, name, status, reason):
    row = ran.row("summary", benchmark=name)
    assert row["status"] == status
    assert reason in row["reason"]


def test_tasks_run_with_their_flags_rewritten(ran):
    assert ran.log(benchmark="tasks", epochs="2") == "rate 7 --epochs 2\n"
    assert ran.value("speed", epochs="1") == 7


def test_existing_logs_are_read_again_when_they_change(project):
    (project / "1gpu.log").write_text("rate 100")
    (project / "4gpu.log.gz").write_bytes(gzip.compress(b"rate 360"))
    project.configure({"name": "old", "logs": "{workers}gpu.log", "metrics": RATE})
    project.run()
    assert (project.value("speedup", workers="4"), project.value("scaling_efficiency", workers="4")) == (
        3.6,
        90,
    )
    (project / "1gpu.log").write_text("rate 120")
    project.run()
    assert project.value("speedup", workers="4") == 3
    (project / "1gpu.log").rename(project / "2gpu.log")
    project.measure(plots=True)
    assert project.value("scaling_efficiency", workers="4") == 150
    assert "the same settings on 2 workers" in project.page()


def test_a_log_that_grows_while_the_report_is_made_is_read_again(project):
    (project / "a-1.log").write_text("rate 100\n")
    project.configure({"name": "old", "logs": "{task}-{repeat}.log", "metrics": RATE})
    workflow = project.start()
    wait_until((project / "reports/runs.csv").exists)
    (project / "a-1.log").write_text("rate 100\nrate 300\n")
    finish(workflow, passes=True)
    project.run()
    assert project.value("throughput", task="a") == 150


@pytest.mark.parametrize("example", ["own-script", "own-loop", "old-logs"])
def test_the_examples_run_as_they_are(project, example):
    shutil.copytree(ROOT / "examples", project / "examples")
    project.measure("repeats=1", "other_load=100%", config=f"examples/{example}.yaml", plots=True)
    assert set(project.statuses().values()) == {"ok"}
    assert project.rows("summary", metric="speedup")
