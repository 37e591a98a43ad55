"""Decides which variables a command has on an ssh host.

It has the head's, as under srun, since a run's record says that it inherited those. Of the variables of the
host's own login, it keeps only those that describe the host or the login.
"""

import os
import re
from collections.abc import Mapping

_OF_ONE_HOST = re.compile(
    r"CUDA_VISIBLE_DEVICES|HOSTNAME|USER|LOGNAME|DISPLAY|TMUX|STY|KRB5CCNAME|XDG_RUNTIME_DIR"
    r"|(SSH|DBUS|XDG_SESSION|TMUX|VSCODE)_\w+"
    # The head may be in a scheduler's job, of which the hosts are no part.
    r"|(SLURM|PBS|LSB|SGE|PMIX?|OMPI_COMM)_\w+"
    # These name sockets and files that only the head can use.
    r"|TRAINMARK_(WARM_RUNNER|PARENTS|COORDINATOR|HOST_PROBLEMS)"
)
# The head's values serve only where the host has these folders too.
_FOLDERS = ("HOME", "TMPDIR", "TMP", "TEMP")


def to_send(head: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in head.items() if not _OF_ONE_HOST.fullmatch(name)}


def on_this_host(sent: Mapping[str, str], login: Mapping[str, str]) -> dict[str, str]:
    lacking = {name for name in _FOLDERS if not os.access(sent.get(name, ""), os.W_OK)}
    own = {name: value for name, value in login.items() if name in lacking or _OF_ONE_HOST.fullmatch(name)}
    return {name: value for name, value in sent.items() if name not in lacking} | own
