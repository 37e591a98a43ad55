"""Asks the server of forks.py for a fork. A starting Python imports this, so it imports next to nothing."""

import marshal
import os
import sys

# Names the server's socket.
FORKS = "PYTEST_FORKS"
REPORT, _SNAKEMAKE = "trainmark.workflow.jobs.report", "snakemake"
# Only a new process heeds the variables whose names begin so.
_READ_AT_START = ("PYTHON", "LD_", "LANG", "LC_", "HOME", "TZ", "MPL")


def circumstances(env):
    """What a fork takes over from the server, whatever the request says."""
    namespaces = [os.readlink(f"/proc/self/ns/{kind}") for kind in ("mnt", "net", "user", "uts")]  # noqa: PTH115
    variables = {name: text for name, text in env.items() if name.startswith(_READ_AT_START)}
    return [sys.executable, namespaces, os.sched_getaffinity(0), variables]


def run_in_a_fork(command, cwd, env, streams, session=None):
    """Return the exit status of a script or of `-m MODULE`, or None if only a new process will do."""
    import socket

    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as answer:
        try:
            connection.connect(env[FORKS])
        except OSError:
            return None
        socket.send_fds(connection, [b"."], streams)
        connection.sendall(marshal.dumps((circumstances(env), session, command, cwd, env)))
        status = answer.readline()
    return int(status) if status else None


def leave_to_a_fork(module, *arguments):
    """Let a fork do the work of this `python -P -m MODULE`, and exit with its status, if that is possible."""
    if module not in (REPORT, _SNAKEMAKE):
        return
    import signal

    # A workflow in a session of its own is one that a test watches or signals.
    session = os.getsid(0) if module == _SNAKEMAKE else None
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    status = run_in_a_fork(["-m", module, *arguments], os.getcwd(), dict(os.environ), [0, 1, 2], session)  # noqa: PTH109
    if status is not None:
        os._exit(status if status >= 0 else 128 - status)
    signal.signal(signal.SIGINT, handler)
