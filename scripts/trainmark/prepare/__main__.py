"""`python -m trainmark.prepare`: builds Horovod unless it is there."""

import sys

from trainmark.common.errors import exit_on_user_error, to_log_and_terminal
from trainmark.launch.tree import StopRequest, run_guarded
from trainmark.prepare.build_horovod import build_horovod


def _job(stop: StopRequest) -> int:
    with exit_on_user_error(to_log_and_terminal):
        build_horovod(stop)
    return 0


sys.exit(run_guarded(_job))
