"""One job of the workflow: a single run, or several that take turns."""

import os
from functools import partial

from trainmark.launch.runner import TRY_AGAIN, run_once
from trainmark.schema.pool import INSIDE_A_RUN
from trainmark.store.jobs import read_members
from trainmark.system.processes.process_tree import run_guarded

# How often a job starts a run that other programs keep disturbing.
_TRIES = 3


def run_job(cell: str, repeat: str, invocation: str) -> int:
    """Run the job whose first run is this one, and return 0 if its runs are results to keep."""
    os.environ[INSIDE_A_RUN] = "1"
    job = partial(run_once, cell, int(repeat), invocation)
    if len(members := read_members(invocation, cell, int(repeat))) > 1:
        from trainmark.launch.pairing.job import run_paired

        job = partial(run_paired, members, invocation)
    else:
        os.environ.update(members[0].env)
    for _ in range(_TRIES):
        if (status := run_guarded(job)) != TRY_AGAIN:
            return status
    return 1
