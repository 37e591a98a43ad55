"""A runner that is forked from the warm one behaves like one that is started anew."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from project import wait_until
from trainmark.launch.warm_runner import WARM_RUNNER
from trainmark.launch.warm_runner.server import warm_runner
from trainmark.schema.files import log_path
from trainmark.schema.status import Status
from trainmark.store import Store

# The child leaves its session.
HANGS = "(setsid sleep 600 & echo $! > child); echo $PPID > draft; mv draft supervisor; sleep 600"


@pytest.fixture
def start(entries):
    def job(command, *wrapper, **env):
        (cell,) = entries(f"command: '{command}'")
        Store().write_spec(cell.spec)
        arguments = [*wrapper, sys.executable, "-P", "-m", "trainmark.launch", cell.id, "1", "test"]
        return cell.id, subprocess.Popen(arguments, env=os.environ | env, stderr=subprocess.PIPE, text=True)

    with warm_runner():
        yield job


def supervisor():
    wait_until(Path("supervisor").exists)
    return psutil.Process(int(Path("supervisor").read_text()))


def wait_for_the_end_of_the_run(cell):
    wait_until(lambda: not psutil.pid_exists(int(Path("child").read_text())))
    assert Store().read_run(cell, 1).status is Status.INTERRUPTED


def test_a_job_keeps_its_folder_variables_streams_and_exit_status(start):
    Path("elsewhere").mkdir()
    os.chdir("elsewhere")
    cell, job = start(f"echo $WORD $PWD ${WARM_RUNNER}; cat /proc/$PPID/cmdline; exit 3", WORD="mine")
    assert "failed: the command exited with status 3" in job.communicate()[1]
    assert job.returncode == 1
    said, runner = log_path(cell, 1).read_text().splitlines()
    assert said == f"mine {Path.cwd()}"
    assert "warm_runner" in runner
    _, job = start("echo $WORD > word")
    job.communicate()
    assert (job.returncode, Path("word").read_text()) == (0, "\n")


def test_a_job_that_differs_from_the_warm_runner_starts_anew(start):
    cell, job = start("nice", "nice", "-n", "1")
    job.communicate()
    assert (job.returncode, int(log_path(cell, 1).read_text())) == (0, os.nice(0) + 1)


def test_a_job_starts_anew_if_the_warm_runner_has_gone(start):
    cell, job = start("true", **{WARM_RUNNER: "gone"})
    job.communicate()
    assert (job.returncode, Store().read_run(cell, 1).status) == (0, Status.OK)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_to_the_job_ends_its_run(start, number):
    cell, job = start(HANGS)
    supervisor()
    job.send_signal(number)
    assert f"stopped by {'SIGINT' if number == signal.SIGINT else 'SIGTERM'}" in job.communicate()[1]
    wait_for_the_end_of_the_run(cell)


@pytest.mark.parametrize("height", [0, 1, 2], ids=["supervisor", "guard", "server"])
def test_killing_any_process_of_the_runner_ends_the_run_and_fails_the_job(start, height):
    cell, job = start(HANGS)
    victim = [supervisor(), *supervisor().parents()][height]
    assert "trainmark.launch.warm_runner.server" in victim.cmdline()
    victim.kill()
    job.communicate()
    assert job.returncode == 1
    wait_for_the_end_of_the_run(cell)
