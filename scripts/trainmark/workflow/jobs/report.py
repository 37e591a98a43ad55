"""`python -m trainmark.workflow.jobs.report SCRATCH` writes the report on the plan in that folder."""

import sys
from pathlib import Path

from trainmark.system.processes.garbage_collector import long_lived

with long_lived():
    from trainmark.store import Store
    from trainmark.system.terminal import exit_on_user_error
    from trainmark.workflow.reporting import report_on
    from trainmark.workflow.scratch import Scratch

with exit_on_user_error():
    scratch = Scratch(Path(sys.argv[1]))
    with long_lived():
        plan = scratch.read_plan()
    scratch.write_conclusion(report_on(plan, Store()))
