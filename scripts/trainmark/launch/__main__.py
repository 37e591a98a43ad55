"""`python -m trainmark.launch CELL REPEAT INVOCATION`: that run, with its partners if it has any."""

import os
import sys
from functools import partial

from trainmark.system.processes.garbage_collector import long_lived

with long_lived():
    from trainmark.launch.runner import TRIES, TRY_AGAIN, run_once
    from trainmark.store.jobs import read_members
    from trainmark.system.processes.process_tree import run_guarded

cell, repeat, invocation = sys.argv[1:]
job = partial(run_once, cell, int(repeat), invocation)
if len(members := read_members(invocation, cell, int(repeat))) > 1:
    from trainmark.launch.pairing.job import run_paired

    job = partial(run_paired, members, invocation)
else:
    os.environ.update(members[0].env)
for _ in range(TRIES):
    if (status := run_guarded(job)) != TRY_AGAIN:
        break
# Python's orderly exit would be a tenth of a short run's cost.
os._exit(1 if status == TRY_AGAIN else status)
