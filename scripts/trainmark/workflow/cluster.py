"""What only the submit host learns of a cluster job, and the jobs that an earlier invocation left."""

import re
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from trainmark.messages.errors import UserError
from trainmark.schema.job import Member
from trainmark.schema.run import Run, is_settled, now
from trainmark.store import Store
from trainmark.store.jobs import read_members
from trainmark.workflow.squeue import SqueueError, own_jobs

# In the place of a state, for a job that Slurm has forgotten.
_GONE = "GONE"
_ENDINGS = {
    "PREEMPTED": ("interrupted", "Slurm job {job} was preempted. Run again to resume"),
    _GONE: ("interrupted", "Slurm job {job} left the queue without a result. Run again to resume"),
    "TIMEOUT": (
        "timeout",
        "Slurm's time limit ended job {job}. Raise runtime, in resources or in the profile",
    ),
    "DEADLINE": ("timeout", "job {job} passed its Slurm deadline. Submit it again"),
    "CANCELLED": ("interrupted", "Slurm job {job} was cancelled. Run again to resume"),
    "OUT_OF_MEMORY": (
        "oom",
        "Slurm ended job {job} for lack of memory. Raise mem_mb, in resources or in the profile",
    ),
    "NODE_FAIL": ("interrupted", "a node of Slurm job {job} failed. Run again to resume"),
    "BOOT_FAIL": ("interrupted", "a node of Slurm job {job} did not boot. Run again to resume"),
}
# The comment that Snakemake's plugin gives a job.
_COMMENT = re.compile(r"rule_\w*train\w*_wildcards_([0-9a-f]{8})_(.+)_(\d+)")


def queued_runs() -> dict[tuple[str, int], str]:
    """The runs of this folder that wait or run in Slurm, with their jobs."""
    return {
        (member.cell, member.repeat): number
        for number, job in own_jobs().items()
        if (run := _COMMENT.fullmatch(job.comment)) and not job.has_ended
        if Path(job.folder).resolve() == Path.cwd()
        for member in read_members(run[1], run[2], int(run[3]))
    }


def left_in_queue(submits_to_slurm: bool) -> dict[tuple[str, int], str]:
    """The same, at the start of a workflow. A dry run, or another scheduler, can do without."""
    try:
        return queued_runs()
    except SqueueError as error:
        if not submits_to_slurm:
            return {}
        raise UserError(
            f"squeue fails ({error}), so jobs of an earlier start could be submitted twice. "
            "Run again when Slurm answers."
        ) from None


@dataclass
class OverlookedEndings:
    """Snakemake's plugin waits for ever for a job that is preempted, "CANCELLED by 1234", or forgotten."""

    _ended: set[str] = field(default_factory=set)
    _has_warned: bool = False

    def among(self, jobs: dict[str, list[Path]]) -> dict[str, str]:
        """Takes each job's outputs. Gives a message for each that has ended: empty if it ended well."""
        try:
            known = own_jobs()
        except SqueueError as error:
            if not self._has_warned:
                print(f"squeue fails ({error}). Waiting until it answers again.", file=sys.stderr)
            self._has_warned = True
            return {}
        before, self._has_warned = self._ended, False
        self._ended = {job for job in jobs if job not in known or known[job].has_ended}
        # Only at the second sight: the plugin may yet see it, and Slurm may requeue it.
        states = {job: known[job].state if job in known else _GONE for job in self._ended & before}
        return {
            job: ""
            if state == "COMPLETED" or (state == _GONE and all(path.exists() for path in jobs[job]))
            else f"SLURM-job '{job}' has ended, SLURM status is: '{state}'. "
            for job, state in states.items()
        }


def record_job_error(store: Store, invocation: str, job_info: Any, message: str, logs: list[str]) -> None:
    """The runner cannot know why it was ended, and does not exist when a job is refused."""
    wildcards, job = job_info.job.wildcards, job_info.external_jobid
    if wildcards.get("invocation") != invocation:  # a job of a workflow that uses ours as a module
        return
    members = read_members(invocation, wildcards.cell, int(wildcards.repeat))
    state = re.search(r"SLURM status is: '(\w+)", message)
    status, reason = _ENDINGS.get(state[1] if state else "", ("", ""))
    for member in members:
        own = store.read_run(member.cell, member.repeat)
        if state and state[1] == _GONE and own and own.invocation == invocation and own.ended:
            continue  # its runner has said more than Slurm still can
        if len(members) == 1:
            _record(store, invocation, member, job, status, reason, message, logs)
        elif not is_settled(store.read_run(member.cell, member.repeat), store.read_spec(member.cell)):
            # The limits of a paired job are those of no one cell.
            _record(store, invocation, member, job, status and "interrupted", reason, message, logs)


def _record(
    store: Store,
    invocation: str,
    member: Member,
    job: str,
    status: str,
    reason: str,
    message: str,
    logs: list[str],
) -> None:
    cell, repeat = member.cell, member.repeat
    run, spec = store.read_run(cell, repeat), store.read_spec(cell)
    # What a job records as it is being ended may be a program that stopped early with status 0.
    if run and is_settled(run, spec) and not (status and run.invocation == invocation):
        return
    if run is None or run.invocation != invocation:
        store.set_attempt_aside(cell, repeat)
        run = Run("interrupted", started=now(), ended=now(), invocation=invocation, job_id=job or "")
        if not status:
            # An expected failure is one of the program, which has not run.
            status = "interrupted" if "failed" in spec.expect else "failed"
            reason = f"job {{job}} ended before the run began. See {logs[0] if logs else 'its output'}"
            if refusal := re.search(
                r"error message was '(.*?)'\.\n|(Error submitting [^:]*)", message, re.DOTALL
            ):
                said = " ".join((refusal[1] or refusal[2]).split())
                reason = f"the scheduler rejected the job: {said}. Check partition, resources and the profile"
    if status:
        reason = reason.replace("{job}", str(job))
        store.write_run(cell, repeat, replace(run, status=status, reason=reason, limits=spec.limits))
