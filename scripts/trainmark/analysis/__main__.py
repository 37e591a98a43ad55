"""`python -m trainmark.analysis SCRATCH`"""

import sys
from pathlib import Path

from trainmark.analysis.aggregate_metrics import aggregate_metrics
from trainmark.system.terminal import exit_on_user_error

with exit_on_user_error():
    aggregate_metrics(Path(sys.argv[1]))
