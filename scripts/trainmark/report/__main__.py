"""`python -m trainmark.report SCRATCH`"""

import sys
from pathlib import Path

from trainmark.report.render_report import render_report
from trainmark.system.terminal import exit_on_user_error

with exit_on_user_error():
    render_report(Path(sys.argv[1]))
