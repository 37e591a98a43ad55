"""`python -m trainmark.extract SCRATCH`"""

import sys
from pathlib import Path

from trainmark.system.processes.garbage_collector import long_lived

with long_lived():
    from trainmark.extract.extraction import extract
    from trainmark.schema.plan import Plan
    from trainmark.store import Store
    from trainmark.store.reports import check_room_for_report
    from trainmark.store.scratch import put, take
    from trainmark.system.terminal import exit_on_user_error

with exit_on_user_error():
    plan = take(scratch := Path(sys.argv[1]), Plan)
    # A file may have come while the runs went on, and Snakemake is about to delete the next jobs' outputs.
    check_room_for_report(Store(), plan)
    put(scratch, extract(plan, Store()))
