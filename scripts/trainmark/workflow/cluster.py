"""Records what only the submit host learns of a cluster job, and finds the jobs of an earlier start."""

import logging
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from snakemake_interface_logger_plugins.common import LogEvent

from trainmark.messages.errors import UserError
from trainmark.messages.workflow import ClusterMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.job import Member
from trainmark.schema.plan import Plan
from trainmark.schema.pool import SSH_ORIGIN
from trainmark.schema.run import Run, is_settled, now
from trainmark.schema.spec import Spec
from trainmark.schema.status import Status
from trainmark.store import Store
from trainmark.store.inventory import running_repeats
from trainmark.store.jobs import read_members
from trainmark.workflow import snakemake_internals
from trainmark.workflow.slurm.commands import SlurmError
from trainmark.workflow.slurm.submissions import job_name
from trainmark.workflow.slurm.watch import GONE, OUT_OF_SERVICE, OverlookedJobs
from trainmark.workflow.squeue import SlurmJob, own_jobs

# Slurm kills what is left of a job after KillWait, which is 30 s by default.
_LONGEST_ENDING_SECONDS = 40
# What each of Slurm's states means for a run.
_OUTCOMES: dict[str, tuple[Status, Callable[..., Diagnostic]]] = {
    "PREEMPTED": (Status.INTERRUPTED, ClusterMessage.JOB_PREEMPTED),
    GONE: (Status.INTERRUPTED, ClusterMessage.JOB_FORGOTTEN),
    "CANCELLED": (Status.INTERRUPTED, ClusterMessage.JOB_CANCELLED),
    "NODE_FAIL": (Status.INTERRUPTED, ClusterMessage.JOB_NODE_FAILED),
    "BOOT_FAIL": (Status.INTERRUPTED, ClusterMessage.JOB_NODE_DID_NOT_BOOT),
    "TIMEOUT": (Status.TIMEOUT, partial(ClusterMessage.JOB_TIME_LIMIT, limit="runtime")),
    "DEADLINE": (Status.TIMEOUT, ClusterMessage.JOB_DEADLINE),
    "OUT_OF_MEMORY": (Status.OOM, partial(ClusterMessage.JOB_MEMORY_LIMIT, limit="mem_mb")),
}
# The plugins give the state of a job, and the scheduler's refusal of one, only inside their messages.
_STATE = re.compile(r"SLURM status is: '(\w+)")
_REFUSAL = re.compile(r"error message was '(.*?)'\.\n|(Error submitting [^:]*)", re.DOTALL)
# The comment that Snakemake's plugin, or our generic profile, gives a job.
_COMMENT = re.compile(r"rule_\w*train\w*_wildcards_([0-9a-f]{8})_(.+)_(\d+)")


def runs_of_jobs(jobs: dict[str, SlurmJob]) -> dict[tuple[str, int], str]:
    """Return the runs of this folder that wait or run in these jobs, each with the number of its job."""
    return {
        (member.cell, member.repeat): number
        for number, job in jobs.items()
        if (run := _COMMENT.fullmatch(job.comment)) and not job.has_ended and job.is_of_this_folder
        for member in read_members(run[1], run[2], int(run[3]))
    }


def may_have_jobs(specs: Iterable[Spec]) -> bool:
    """Tell whether a scheduler is worth asking. A machine may have Slurm's commands, and no Slurm."""
    return any(spec.settings.cluster and spec.origin != SSH_ORIGIN for spec in specs)


def queued_runs() -> dict[tuple[str, int], str]:
    return runs_of_jobs(own_jobs())


def left_in_queue(submits_to_slurm: bool) -> dict[tuple[str, int], str]:
    """Return the queued runs at the start of a workflow. Only one that submits to Slurm needs squeue."""
    try:
        return queued_runs()
    except SlurmError as error:
        if not submits_to_slurm:
            return {}
        raise UserError(
            f"squeue fails ({error}), so jobs of an earlier start could be submitted twice. "
            "Run again when Slurm answers."
        ) from None


def watch_jobs(workflow: Any, plan: Plan, invocation: str) -> None:
    """Look after the jobs that the workflow submits to Slurm, through its plugin or a generic profile."""
    if workflow.executor_plugin.name == "slurm":

        def name_of(wildcards: Any) -> str:
            if wildcards.get("invocation") != invocation:
                return ""
            # The cells of a search change from round to round.
            names = (planned.benchmark for planned in plan.cells if planned.id == wildcards["cell"])
            prefix = workflow.executor_settings.jobname_prefix
            return job_name(*filter(None, [prefix, next(names, "trial"), invocation]))

        snakemake_internals.name_slurm_jobs(workflow, name_of)
    elif not (getattr(workflow.executor_settings, "submit_cmd", None) or "").lstrip().startswith("sbatch"):
        return
    snakemake_internals.watch_active_jobs(workflow, OverlookedJobs().find_ended)


class JobErrors(logging.Handler):
    """Hears Snakemake's events, and records why the job of a run failed.

    The runner cannot know why it was ended, and does not exist when a job is refused.
    """

    def __init__(self, store: Store, invocation: str) -> None:
        super().__init__()
        self._store, self._invocation = store, invocation
        # By Snakemake's number, the jobs of our rule `train`. A workflow that includes ours has others.
        self._members: dict[int, list[Member]] = {}

    def emit(self, record: logging.LogRecord) -> None:
        facts = vars(record)
        if (event := facts.get("event")) == LogEvent.JOB_INFO:
            if (wildcards := facts["wildcards"]).get("invocation") == self._invocation:
                first = wildcards["cell"], int(wildcards["repeat"])
                self._members[facts["jobid"]] = read_members(self._invocation, *first)
        elif event == LogEvent.JOB_ERROR and (members := self._members.get(facts["jobid"])):
            job, message = facts["aux"].get("external_jobid"), facts["rule_msg"] or ""
            # The rule's own log comes first.
            error = _JobError(job, message, log=next(iter(facts["log"][1:]), "its output"))
            for member in members:
                self._record(member, error, is_paired=len(members) > 1)

    def _record(self, member: Member, error: "_JobError", is_paired: bool) -> None:
        store, cell, repeat = self._store, member.cell, member.repeat
        # Slurm calls a job ended while its runner may still be writing the record that ours is to replace.
        deadline = time.monotonic() + _LONGEST_ENDING_SECONDS
        while repeat in running_repeats(store, cell) and error.job and time.monotonic() < deadline:
            time.sleep(0.1)
        run, spec = store.read_run(cell, repeat), store.read_spec(cell)
        own = run if run and run.invocation == self._invocation else None
        if error.state == GONE and own and own.ended:
            return  # its runner has said more than Slurm still can
        outcome = _OUTCOMES.get(error.state)
        # What a lone job records as it is being ended may be a program that stopped early with status 0.
        if is_settled(run, spec) and not (outcome and own and not is_paired):
            return
        if outcome:
            # The limits of a paired job are those of no one cell.
            status, diagnostic = Status.INTERRUPTED if is_paired else outcome[0], outcome[1](job=error.job)
        elif own:
            return
        else:
            # An expected failure is one of the program, which has not run.
            is_failure = Status.FAILED not in spec.expect and error.state != OUT_OF_SERVICE
            status = Status.FAILED if is_failure else Status.INTERRUPTED
            diagnostic = error.why_no_run_began()
        if not own:
            store.set_attempt_aside(cell, repeat)
            own = Run(status, started=now(), ended=now(), invocation=self._invocation, job_id=error.job or "")
        store.write_run(cell, repeat, replace(own.with_status(status, diagnostic), limits=spec.limits))


@dataclass(frozen=True)
class _JobError:
    # The scheduler's number for it, unless it was refused.
    job: str | None
    # From Snakemake's executor.
    message: str
    log: str

    @property
    def state(self) -> str:
        return found[1] if (found := _STATE.search(self.message)) else ""

    def why_no_run_began(self) -> Diagnostic:
        if self.state == OUT_OF_SERVICE:
            return ClusterMessage.JOB_NODES_OUT_OF_SERVICE(job=self.job, nodes=self.message.split("\n")[1])
        if refusal := _REFUSAL.search(self.message):
            return ClusterMessage.JOB_REJECTED(answer=" ".join((refusal[1] or refusal[2]).split()))
        return ClusterMessage.JOB_ENDED_EARLY(job=self.job, log=self.log)
