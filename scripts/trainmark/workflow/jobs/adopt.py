"""`python -m trainmark.workflow.jobs.adopt CELL REPEAT` waits for the Slurm job of an earlier start."""

import sys
import time
from contextlib import suppress

from trainmark.messages.workflow import ClusterMessage
from trainmark.schema.run import Run, is_settled, now
from trainmark.schema.status import Status
from trainmark.store import Store
from trainmark.workflow.cluster import runs_of_jobs
from trainmark.workflow.slurm.commands import SlurmError, ask
from trainmark.workflow.slurm.nodes import describe_faults
from trainmark.workflow.slurm.waiting import blocked_jobs
from trainmark.workflow.squeue import own_jobs

_POLL_SECONDS = 5


def wait_for(cell: str, repeat: int) -> bool:
    """Wait until the run has left Slurm's queue, and tell whether it gave a result."""
    store = Store()
    while True:
        with suppress(SlurmError):
            if not (number := runs_of_jobs(jobs := own_jobs()).get((cell, repeat))):
                return is_settled(store.read_run(cell, repeat), store.read_spec(cell))
            if faults := blocked_jobs({number: jobs[number]}).get(number):
                ask("scancel", number)
                why = ClusterMessage.JOB_NODES_OUT_OF_SERVICE(job=number, nodes=describe_faults(faults))
                store.set_attempt_aside(cell, repeat)
                run = Run(Status.INTERRUPTED, started=now(), ended=now(), job_id=number, diagnostic=why)
                store.write_run(cell, repeat, run)
                return False
        time.sleep(_POLL_SECONDS)


if __name__ == "__main__":
    sys.exit(not wait_for(sys.argv[1], int(sys.argv[2])))
