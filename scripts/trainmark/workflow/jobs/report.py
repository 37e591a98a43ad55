"""`python -m trainmark.workflow.jobs.report SCRATCH` writes the report on the plan in that folder."""

import gc
import os
import sys
from pathlib import Path

from trainmark.system.processes.garbage_collector import without_garbage_collection
from trainmark.system.terminal import exit_on_user_error

if __name__ == "__main__":
    with exit_on_user_error():
        with without_garbage_collection():
            from trainmark.plan.schedule.partners import note_partner_runs
            from trainmark.store import Store
            from trainmark.workflow.freshness import note_sources
            from trainmark.workflow.scratch import Scratch

            plan = (scratch := Scratch(Path(sys.argv[1]))).read_plan()
            note_partner_runs(plan, Store())
            note_sources(plan, scratch.folder)

            from trainmark.workflow.reporting import report_on  # its code is among the sources
        gc.set_threshold(100_000)  # nearly all that the stages make lives until the end
        scratch.write_conclusion(report_on(plan, Store()))
    os._exit(0)  # all files are closed, and freeing the tables one by one takes a noticeable time
