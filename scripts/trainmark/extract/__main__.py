"""`python -m trainmark.extract SCRATCH`"""

import sys
from pathlib import Path

from trainmark.common.errors import exit_on_user_error
from trainmark.extract.extract_metrics import extract_metrics

with exit_on_user_error():
    extract_metrics(Path(sys.argv[1]))
