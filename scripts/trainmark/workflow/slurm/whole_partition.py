"""Runs a trainmark command in one job on all nodes of a partition or a list, and follows it to its end."""

import codecs
import shlex
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from trainmark.messages.errors import UserError
from trainmark.messages.slurm import plain_ending
from trainmark.system.node_sets import expand_nodes
from trainmark.system.terminal import to_stderr
from trainmark.workflow.command_line import program
from trainmark.workflow.slurm.commands import SlurmError, ask, require_slurm
from trainmark.workflow.slurm.ending import final_state
from trainmark.workflow.slurm.nodes import (
    choose_partition,
    cluster_nodes,
    describe_faults,
    faults_of,
)
from trainmark.workflow.slurm.profile import profile_resources
from trainmark.workflow.slurm.request import Request, site_options
from trainmark.workflow.slurm.submissions import TRAINMARK, Submission, job_name, submit
from trainmark.workflow.slurm.waiting import blocked_jobs, why_it_waits
from trainmark.workflow.squeue import SlurmJob, own_jobs

_LOG_SECONDS = 0.2
_LONGEST_PAUSE = 15.0


class Outcome(NamedTuple):
    # The nodes that cannot be had, each with Slurm's state and reason, as in "drained: bad fan".
    unavailable: dict[str, str]
    # That of the command. It is None if no node could be had, and so nothing ran.
    exit_status: int | None


def run_on_all_nodes(
    arguments: Callable[[dict[str, str]], Sequence[str]],
    *,
    profile: Path | None = None,
    partition: str = "",
    nodelist: str = "",
    account: str = "",
    minutes: int = 60,
) -> Outcome:
    """Run `trainmark ARGUMENTS` on the nodes that can be had. `arguments` is told of those that cannot.

    The job holds each node whole. Ctrl-C cancels it. If Slurm ends it, that is a `UserError`.
    """
    require_slurm("For machines that have only ssh, give --hosts.")
    resources = profile_resources(profile) | ({"slurm_account": account} if account else {})
    everything, names = cluster_nodes(), set(expand_nodes(nodelist))
    partition = choose_partition(everything, partition or resources.get("slurm_partition", ""), names)
    constraint = "" if names else resources.get("constraint", "")
    nodes = [node for node in everything if node.partition == partition and node.may_meet(constraint)]
    if not (nodes := [node for node in nodes if node.name in names or not names]):
        raise UserError(
            f"no node of the partition {partition} is {constraint}. Fix the profile's constraint."
        )
    nodes = [node if node.responds or node.fault else node._replace(fault="not responding") for node in nodes]
    while usable := [node for node in nodes if not node.fault]:
        unavailable = faults_of(nodes)
        request = Request(
            partition,
            len(usable),
            min(minutes, usable[0].most_minutes or minutes),
            nodelist=tuple(node.name for node in usable),
            gpus=min(node.gpu_count() for node in usable),
            extra=site_options(resources),
        )
        words = list(arguments(unavailable))
        submission = Submission(job_name(words[0]), shlex.join([*program(), *sys.argv[1:]]), partition)
        submission = submit(submission, request, f"{TRAINMARK} {shlex.join(words)}")
        left_out = f" Slurm withholds {describe_faults(unavailable)}." if unavailable else ""
        to_stderr(f"Submitted job {submission.job}: {request}.{left_out}")
        if isinstance(ended := _follow_or_cancel(submission), int):
            return Outcome(unavailable, ended)
        nodes = [node._replace(fault=ended.get(node.name, node.fault)) for node in nodes]
    return Outcome(faults_of(nodes), None)


def _follow_or_cancel(submission: Submission) -> int | dict[str, str]:
    """Return the exit status, or the nodes that went out of service while the job waited for them."""
    stops = (signal.SIGTERM, signal.SIGHUP)
    handlers = [signal.signal(number, signal.default_int_handler) for number in stops]
    try:
        if isinstance(ended := _follow(submission), dict):
            _cancel(submission)
        return ended
    except (KeyboardInterrupt, OSError):
        _cancel(submission)
        raise
    finally:
        for number, handler in zip(stops, handlers, strict=True):
            signal.signal(number, handler)


def _cancel(submission: Submission) -> None:
    try:
        ask("scancel", submission.job)
        to_stderr(f"Cancelled job {submission.job}.")
    except SlurmError as error:
        to_stderr(f"Job {submission.job} could not be cancelled ({error}). Run: scancel {submission.job}")


def _follow(submission: Submission) -> int | dict[str, str]:
    log, said, pause = _Log(submission.log), "", 1.0
    while True:
        deadline = time.monotonic() + pause
        while time.monotonic() < deadline:
            time.sleep(_LOG_SECONDS)
            log.show_news()
            if submission.exit_status is not None:
                deadline = min(deadline, time.monotonic())
        pause = min(1.3 * pause, _LONGEST_PAUSE)
        try:
            job = own_jobs(submission.job).get(submission.job)
        except SlurmError as error:
            news = f"squeue fails ({error}). Waiting until it answers again."
        else:
            if job is None or job.has_ended:
                log.show_news()
                return _exit_status(submission, job)
            if blockers := blocked_jobs({submission.job: job}).get(submission.job):
                to_stderr(f"Job {submission.job} cannot start: {why_it_waits(job, blockers)}.")
                return blockers
            news = f"Job {submission.job} waits: {why_it_waits(job, None)}." if job.waits else said
        if news != said:
            to_stderr(said := news)


def _exit_status(submission: Submission, job: SlurmJob | None) -> int:
    state, status = final_state(submission, job), submission.exit_status
    if status is None and job and state in ("COMPLETED", "FAILED"):
        time.sleep(5)  # a shared file system may be slower than squeue
        status = submission.exit_status
    # With --no-kill a job outlives a node, and still has its command's verdict.
    if status is None or status > 2 or state not in ("COMPLETED", "FAILED", "NODE_FAIL"):
        raise UserError(
            f"job {submission.job} {plain_ending(state, status)}. Its log is {submission.log}. "
            f"To go on, run: {submission.again}"
        )
    return status


class _Log:
    def __init__(self, path: Path) -> None:
        self._path, self._shown = path, 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def show_news(self) -> None:
        # Only a file that is opened anew shows what another host has written.
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._shown)
            self._shown += len(news := file.read())
            print(self._decoder.decode(news), end="", flush=True)
