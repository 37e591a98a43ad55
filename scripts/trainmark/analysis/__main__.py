"""`python -m trainmark.analysis SCRATCH`"""

import sys
from dataclasses import replace
from pathlib import Path

from trainmark.system.processes.garbage_collector import long_lived

with long_lived():
    from trainmark.analysis.analyse import analyse
    from trainmark.schema.extraction import Extraction
    from trainmark.store import Store
    from trainmark.store.scratch import put, take
    from trainmark.store.tables.frames import write_tables
    from trainmark.system.terminal import exit_on_user_error

with exit_on_user_error():
    analysis = analyse(take(scratch := Path(sys.argv[1]), Extraction))
    write_tables(Store(), analysis)
    put(scratch, replace(analysis, tables={}))  # which spares the next job the import of pandas
