"""`python -m trainmark.launch CELL REPEAT INVOCATION`: exits 0 if the run is a result to keep."""

import gc
import os
import sys
from functools import partial

gc.disable()  # the imports make many objects, and no garbage
from trainmark.launch.runner import run_once  # noqa: E402
from trainmark.system.process_tree import run_guarded  # noqa: E402

gc.freeze()
gc.enable()

cell, repeat, invocation = sys.argv[1:]
# Python's orderly exit would be a tenth of a short run's cost.
os._exit(run_guarded(partial(run_once, cell, int(repeat), invocation)))
