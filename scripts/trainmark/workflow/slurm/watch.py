"""Watches the jobs of single runs, for what Snakemake's plugins overlook."""

from dataclasses import dataclass, field
from pathlib import Path

from trainmark.messages.slurm import ORDINARY_REASONS, plain_reason
from trainmark.system.terminal import to_stderr
from trainmark.workflow.slurm.commands import SlurmError, ask
from trainmark.workflow.slurm.nodes import describe_faults
from trainmark.workflow.slurm.waiting import blocked_jobs
from trainmark.workflow.squeue import SlurmJob, own_jobs

# In the place of a state: for a job that Slurm has forgotten, and for one that we have withdrawn.
GONE = "GONE"
OUT_OF_SERVICE = "OUT_OF_SERVICE"


@dataclass
class OverlookedJobs:
    """Finds the jobs for which a workflow would wait for ever, and says why the others wait."""

    _ended: set[str] = field(default_factory=set)
    _blocked: set[str] = field(default_factory=set)
    _explained: set[str] = field(default_factory=set)
    _has_warned: bool = False

    def find_ended(self, jobs: dict[str, list[Path]]) -> dict[str, str]:
        """Given each job's outputs, return a message for each job that has ended: empty if it ended well."""
        try:
            known = own_jobs()
        except SlurmError as error:
            if not self._has_warned:
                to_stderr(f"squeue fails ({error}). Waiting until it answers again.")
            self._has_warned = True
            return {}
        before, self._has_warned = self._ended, False
        self._ended = {job for job in jobs if job not in known or known[job].has_ended}
        # Only at the second sight: the plugin may yet see it, and Slurm may requeue it.
        states = {job: known[job].state if job in known else GONE for job in self._ended & before}
        return self._withdraw({job: known[job] for job in jobs if job in known}) | {
            job: ""
            if state == "COMPLETED" or (state == GONE and all(path.exists() for path in jobs[job]))
            else _message(job, state)
            for job, state in states.items()
        }

    def _withdraw(self, jobs: dict[str, SlurmJob]) -> dict[str, str]:
        """Cancel the jobs that, at two checks in a row, need nodes which are out of service."""
        blocked, messages = blocked_jobs(jobs), {}
        for number in self._blocked.intersection(blocked):
            try:
                ask("scancel", number)
            except SlurmError:
                continue
            messages[number] = f"{_message(number, OUT_OF_SERVICE)}\n{describe_faults(blocked[number])}\n"
        self._blocked = set(blocked)
        for number, job in jobs.items():
            if (
                job.waits
                and number not in blocked
                and job.reason not in (*ORDINARY_REASONS, *self._explained)
            ):
                self._explained.add(job.reason)
                to_stderr(
                    f"Job {number} waits: {plain_reason(job.reason)}. `trainmark status` lists all jobs."
                )
        return messages


def _message(job: str, state: str) -> str:
    """Word it as Slurm's plugin does."""
    return f"SLURM-job '{job}' has ended, SLURM status is: '{state}'. "
