"""`python -m trainmark.prepare DATASET | horovod [TRANSPORT | CELL]` fetches or builds it, once."""

import sys

from trainmark import horovod
from trainmark.prepare.build_horovod import build_horovod
from trainmark.prepare.fetch_dataset import fetch_dataset
from trainmark.schema import catalog
from trainmark.store import Store
from trainmark.system.processes.process_tree import StopRequest, run_guarded
from trainmark.system.terminal import exit_on_user_error, to_log_and_terminal


def _job(stop: StopRequest) -> int:
    wanted, which = [*sys.argv[1:], "gloo"][:2]
    with exit_on_user_error(to_log_and_terminal):
        if wanted == "horovod":
            is_transport = which in catalog.TRANSPORTS
            build_horovod(
                horovod.find(transport=which) if is_transport else horovod.for_run(Store().read_spec(which)),
                stop,
            )
        else:
            fetch_dataset(wanted, stop)
    return 0


sys.exit(run_guarded(_job))
