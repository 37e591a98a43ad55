"""`python -m trainmark.launch CELL REPEAT INVOCATION` measures that run, with its partners if it has any."""

import os
import sys

from trainmark.launch.warm_runner.client import run_in_warm_runner
from trainmark.system.processes.garbage_collector import without_garbage_collection

if (status := run_in_warm_runner(sys.argv[1:])) is None:
    with without_garbage_collection():
        from trainmark.launch.job import run_job

    status = run_job(*sys.argv[1:])
# Python's orderly exit would be a tenth of a short run's cost.
os._exit(status)
