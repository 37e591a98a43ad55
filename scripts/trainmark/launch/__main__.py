"""`python -m trainmark.launch CELL REPEAT INVOCATION`: exits 0 if the run is a result to keep."""

import sys
from functools import partial

from trainmark.launch.runner import run_once
from trainmark.launch.tree import run_guarded

cell, repeat, invocation = sys.argv[1:]
sys.exit(run_guarded(partial(run_once, cell, int(repeat), invocation)))
