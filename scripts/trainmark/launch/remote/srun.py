"""Runs a command on nodes of the Slurm allocation that this process is in, as a step of its job."""

import math
import os
import re
import subprocess
from typing import NamedTuple

from trainmark.messages.pool import PoolMessage
from trainmark.schema.diagnostic import Diagnostic

# srun reads most of Slurm's variables as options, and those of the job or an outer step would shape ours.
_SHAPES_A_STEP = re.compile(r"(SLURM|SRUN)_(?!CONF|JWT|CLUSTER_NAME|JOB_ID$|SUBMIT_|ARRAY_|RESTART_)\w+")
# Without this limit, srun would wait for ever for a step that Slurm cannot make.
_START_SECONDS = 60
_ANSWER_SECONDS = 30
_ALIVE = ("RUNNING", "CONFIGURING", "SUSPENDED", "STOPPED", "RESIZING", "SIGNALING")


class JobState(NamedTuple):
    # Why the job has ended, or None while it lasts.
    end: Diagnostic | None
    # Both are infinite without a time limit.
    seconds_left: float = math.inf
    time_limit: float = math.inf


def step(hosts: list[str], gres_gpus: list[int]) -> list[str]:
    """Return an srun for these nodes, with all that the job has on them."""
    unset = [word for name in os.environ if _SHAPES_A_STEP.fullmatch(name) for word in ("-u", name)]
    nodes = [f"--nodes={len(hosts)}", f"--nodelist={','.join(hosts)}"]
    options = ["--export=ALL", f"--immediate={_START_SECONDS}", "--job-name=trainmark"]
    return ["env", *unset, "srun", *nodes, *whole_nodes(gres_gpus), *options]


def whole_nodes(gres_gpus: list[int]) -> list[str]:
    """Return the options of a step that gets what the job has on its nodes, given the GPUs on each."""
    each = min(gres_gpus, default=0)
    gres = [f"--gpus={each * len(gres_gpus)}"] if each else ["--gres=none"]
    # A total alone leaves some nodes short. A number for each node is refused if it is over the job's mean.
    gres += [f"--gres=gpu:{each}"] if each and len(gres_gpus) > 1 else []
    # The pool keeps jobs apart. Slurm would wait for the step of the user's shell, or of the runner, to end.
    return ["--overlap", "--whole", "--cpu-bind=none", "--mem=0", *gres]


def command(host: str, arguments: list[str], gres_gpus: int = 0) -> list[str]:
    # Without its status, srun passes the first SIGINT on.
    return [*step([host], [gres_gpus]), "--ntasks=1", "--mpi=none", "--disable-status", *arguments]


def ask(*command: str) -> subprocess.CompletedProcess[str]:
    """Ask one of Slurm's programs, without the variables by which a user filters or formats its answers."""
    own = ("SQUEUE_", "SINFO_", "SCONTROL_", "SLURM_CLUSTERS")
    env = {name: text for name, text in os.environ.items() if not name.startswith(own)}
    try:
        return subprocess.run(
            command, env=env, capture_output=True, text=True, errors="replace", timeout=_ANSWER_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", getattr(error, "strerror", "no answer"))


def job_state(job: str) -> JobState | None:
    """Return None if Slurm does not answer."""
    answer = ask("squeue", "--noheader", "--states=all", f"--jobs={job}", "--format=%A|%T|%r|%L|%l")
    if answer.returncode and "Invalid job id" not in answer.stderr:
        return None
    # The number of an array also lists its other jobs.
    rows = [line.split("|") for line in answer.stdout.splitlines() if line.startswith(f"{job}|")]
    _, state, reason, left, limit = rows[0] if rows else (job, "UNKNOWN", "", "", "")
    if state in _ALIVE:
        # Past its limit, a job that Slurm has yet to end has no valid time left.
        return JobState(None, 0 if left == "INVALID" else _seconds(left), _seconds(limit))
    if state == "TIMEOUT" or reason == "TimeLimit":
        return JobState(PoolMessage.ALLOCATION_TIME_LIMIT(job=job))
    return JobState(PoolMessage.ALLOCATION_ENDED(job=job, state=state.lower()))


def _seconds(duration: str) -> float:
    """Read Slurm's [[DAYS-]HOURS:]MINUTES:SECONDS. Any word stands for no limit."""
    parts = re.findall(r"\d+", duration)[::-1]
    return (
        sum(int(n) * unit for n, unit in zip(parts, (1, 60, 3600, 86400), strict=False))
        if parts
        else math.inf
    )
