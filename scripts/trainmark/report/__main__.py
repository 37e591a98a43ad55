"""`python -m trainmark.report SCRATCH`"""

import sys
from pathlib import Path

from trainmark.common.errors import exit_on_user_error
from trainmark.report.render_report import render_report

with exit_on_user_error():
    render_report(Path(sys.argv[1]))
