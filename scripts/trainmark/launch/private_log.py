"""Keeps a run's log from other users until it is known to hold no secret."""

import os
import re
from contextlib import suppress
from mmap import ACCESS_READ, mmap
from pathlib import Path

from trainmark.store.privacy import in_private_cell, make_private
from trainmark.system.secrets import secret_env
from trainmark.system.secrets.masking import secrets_in

# Programs print their settings at the start, and tracebacks at the end. To search all would take minutes.
_SEARCHED_AT_EACH_END = 2**17
# Neither a number nor a plain word, as after `ms/token=` or `auth: `.
_LOOKS_LIKE_A_SECRET = re.compile(r"(?![-+\d.e]+[a-z/]*$|[A-Z]?[a-z]+$).{8,}")


def create_log(log: Path) -> None:
    log.touch(mode=0o600)


def settle_log_mode(log: Path) -> None:
    """Give the log of an ended run the ordinary mode, or else close the whole cell to other users."""
    with suppress(OSError):  # it then stays private
        if in_private_cell(log):
            return
        if holds_a_secret(log):
            make_private(log.parent)
            make_private(log.parent.parent)
        else:
            # The folder's mode has what the umask, or a default ACL, allows.
            log.chmod(log.parent.stat().st_mode & 0o666)


def holds_a_secret(log: Path) -> bool:
    """Tell whether a log has a secret of the environment anywhere, or any other at its start or its end."""
    if not log.stat().st_size:
        return False
    with log.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as raw:
        if any(raw.find(os.fsencode(value)) >= 0 for value in secret_env.in_environment()):
            return True
        ends = (
            raw[:_SEARCHED_AT_EACH_END],
            raw[max(_SEARCHED_AT_EACH_END, len(raw) - _SEARCHED_AT_EACH_END) :],
        )
    text = b"".join(ends).decode(errors="replace")
    return any(_LOOKS_LIKE_A_SECRET.fullmatch(text[start:end]) for start, end in secrets_in(text))
