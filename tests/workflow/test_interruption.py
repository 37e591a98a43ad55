"""Signals from outside: nothing finished is repeated, and no process is left."""

import os
import signal

import psutil
import pytest

from project import RATE, finish, wait_until

# The third run to start hangs once, with a child that has left its session.
JOB = """\
echo "$1" >> ran
if [ "$(wc -l < ran)" = 3 ]; then (setsid sleep 600 &); touch hanging; sleep 600; fi
echo rate 1
"""


@pytest.fixture
def workflow(project):
    (project / "job.sh").write_text(JOB)
    sweep = {"command": "sh job.sh {x}-{repeat}", "params": {"x": ["a", "b"]}, "inputs": ["job.sh"]}
    project.configure({"name": "sweep", "metrics": RATE, **sweep}, repeats=2)
    process = project.start()
    wait_until((project / "hanging").exists)
    yield process
    process.kill()
    process.communicate()


def assert_only_the_third_run_was_repeated(project):
    ran = (project / "ran").read_text().split()
    assert sorted(ran) == sorted(["a-1", "a-2", "b-1", "b-2", ran[2]])
    assert [row["n"] for row in project.rows("summary", metric="throughput")] == ["2", "2"]


@pytest.mark.parametrize("send", [os.killpg, os.kill], ids=["terminal", "snakemake only"])
def test_after_ctrl_c_the_same_command_resumes(project, workflow, send):
    send(workflow.pid, signal.SIGINT)
    finish(workflow, passes=False)
    assert not project.leftovers()
    statuses = {(row["cell"], row["repeat"]): row["status"] for row in project.rows("runs")}
    assert sorted(statuses.values()) == ["interrupted", "ok", "ok", "pending"]
    project.run()
    assert_only_the_third_run_was_repeated(project)


@pytest.mark.parametrize("send", [os.killpg, os.kill], ids=["group", "snakemake only"])
def test_killing_snakemake_ends_the_run(project, workflow, send):
    send(workflow.pid, signal.SIGKILL)
    workflow.wait()
    wait_until(lambda: not project.leftovers(), seconds=30)
    assert sorted(record["status"] for record in project.records().values()) == ["interrupted", "ok", "ok"]
    project.trainmark("run", "bench.yaml")
    assert_only_the_third_run_was_repeated(project)


def test_a_second_workflow_in_the_folder_leaves_the_lock_alone(project, workflow):
    assert f"(process {workflow.pid}) runs in this folder" in project.trainmark(
        "run", "bench.yaml", passes=False
    )
    assert workflow.poll() is None


@pytest.mark.parametrize("depth", [1, 2], ids=["guard", "supervisor"])
def test_killing_the_runner_ends_the_run(project, workflow, depth):
    victim = psutil.Process(workflow.pid)
    for _ in range(depth):
        (victim,) = victim.children()
    victim.kill()
    finish(workflow, passes=False)
    assert not project.leftovers()
    assert sorted(record["status"] for record in project.records().values()) == [
        "interrupted",
        "ok",
        "ok",
        "ok",
    ]
    project.measure()
    assert_only_the_third_run_was_repeated(project)


def test_a_program_that_stops_politely_on_a_signal_is_no_result(project):
    stop = "kill -TERM $PPID; echo rate 1"  # as when a scheduler signals the whole job
    project.configure({"name": "polite", "command": stop, "metrics": RATE})
    project.measure(passes=False)
    assert project.statuses() == {"polite": "interrupted"}


def test_a_program_that_is_told_to_stop_has_not_failed_as_expected(project):
    project.configure({"name": "stopped", "command": "kill -TERM $$", "expect": ["failed"]})
    project.measure(passes=False)
    assert project.statuses() == {"stopped": "interrupted"}
