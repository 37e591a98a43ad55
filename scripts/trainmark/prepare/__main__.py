"""`python -m trainmark.prepare horovod|DATASET`: builds or fetches it, unless it is there."""

import sys

from trainmark.common.errors import exit_on_user_error, to_log_and_terminal
from trainmark.launch.tree import StopRequest, run_guarded
from trainmark.prepare.build_horovod import build_horovod
from trainmark.prepare.fetch_dataset import fetch_dataset


def _job(stop: StopRequest) -> int:
    (wanted,) = sys.argv[1:]
    with exit_on_user_error(to_log_and_terminal):
        if wanted == "horovod":
            build_horovod(stop)
        else:
            fetch_dataset(wanted, stop)
    return 0


sys.exit(run_guarded(_job))
