"""`python -m trainmark.extract SCRATCH`"""

import sys
from pathlib import Path

from trainmark.extract.extract_metrics import extract_metrics
from trainmark.system.terminal import exit_on_user_error

with exit_on_user_error():
    extract_metrics(Path(sys.argv[1]))
