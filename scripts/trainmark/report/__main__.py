"""`python -m trainmark.report SCRATCH`"""

import sys
from pathlib import Path

from trainmark.system.processes.garbage_collector import long_lived

with long_lived():
    from trainmark.analysis.result import Analysis, Conclusion
    from trainmark.report.render import render
    from trainmark.report.text import terminal
    from trainmark.store import Store
    from trainmark.store.reports import write_report
    from trainmark.store.scratch import put, take
    from trainmark.system.terminal import exit_on_user_error

with exit_on_user_error():
    analysis = take(scratch := Path(sys.argv[1]), Analysis)
    write_report(Store(), render(analysis))
    put(scratch, Conclusion(terminal(analysis), analysis.exit_status))
