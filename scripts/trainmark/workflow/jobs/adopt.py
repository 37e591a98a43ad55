"""`python -m trainmark.workflow.jobs.adopt CELL REPEAT` waits for the Slurm job of an earlier start."""

import sys
import time
from contextlib import suppress

from trainmark.schema.run import is_settled
from trainmark.store import Store
from trainmark.workflow.cluster import queued_runs
from trainmark.workflow.squeue import SqueueError

_POLL_SECONDS = 5


def wait_for(cell: str, repeat: int) -> bool:
    """Wait until the run has left Slurm's queue, and tell whether it gave a result."""
    while True:
        with suppress(SqueueError):
            if (cell, repeat) not in queued_runs():
                return is_settled(Store().read_run(cell, repeat), Store().read_spec(cell))
        time.sleep(_POLL_SECONDS)


if __name__ == "__main__":
    sys.exit(not wait_for(sys.argv[1], int(sys.argv[2])))
