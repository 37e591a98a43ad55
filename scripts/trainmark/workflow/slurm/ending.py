"""How a submitted job has ended."""

import re
from contextlib import suppress

from trainmark.store.log_tail import tail
from trainmark.workflow.slurm.commands import SlurmError, ask
from trainmark.workflow.slurm.submissions import Submission
from trainmark.workflow.squeue import SlurmJob

# Slurm writes this into the log of a job that it ends.
_LAST_WORDS = re.compile(r"\*\*\* JOB \d+ ON \S+ CANCELLED AT \S+(?: DUE TO (TIME|PREEMPTION|NODE))?")
_STATES = {"TIME": "TIMEOUT", "PREEMPTION": "PREEMPTED", "NODE": "NODE_FAIL", None: "CANCELLED"}
_SEARCHED_LINES = 2000
_ERROR = "trainmark: "


def last_error(submission: Submission) -> str:
    """Return the error with which trainmark has ended, as when it stopped just before the time limit."""
    lines = tail(submission.log, _SEARCHED_LINES) if submission.exit_status else []
    return next((line.removeprefix(_ERROR) for line in reversed(lines) if line.startswith(_ERROR)), "")


def final_state(submission: Submission, job: SlurmJob | None) -> str:
    """Return Slurm's word for it, also after squeue has forgotten the job, or "" if nothing tells."""
    if job:
        return job.state
    with suppress(OSError):
        if found := _LAST_WORDS.search("\n".join(tail(submission.log, _SEARCHED_LINES))):
            return _STATES[found[1]]
    if (status := submission.exit_status) is not None:
        return "FAILED" if status else "COMPLETED"
    with suppress(SlurmError, IndexError):
        return ask(
            "sacct", "-X", "--noheader", "--parsable2", "--format=State", "-j", submission.job
        ).split()[0]
    return ""
