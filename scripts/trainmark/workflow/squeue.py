"""Asks Slurm for the user's jobs."""

import os
import subprocess
from typing import NamedTuple

_ENDED = (
    "BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED",
    "TIMEOUT",
)  # fmt: skip
_SECONDS = 120


class SqueueError(Exception):
    """squeue gave no answer, so there may be jobs that we do not know of."""


class SlurmJob(NamedTuple):
    state: str
    comment: str
    folder: str

    @property
    def has_ended(self) -> bool:
        return self.state in _ENDED


def own_jobs() -> dict[str, SlurmJob]:
    """Return the user's jobs by their numbers. Slurm forgets a job some time after its end."""
    command = ["squeue", "--me", "--all", "--array", "--states=all", "--noheader", "--format=%i|%T|%k|%Z"]
    # Variables such as SQUEUE_PARTITION would hide jobs.
    env = {name: text for name, text in os.environ.items() if not name.startswith("SQUEUE_")}
    try:
        listing = subprocess.run(
            command, env=env, capture_output=True, text=True, errors="replace", timeout=_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SqueueError(getattr(error, "strerror", "no answer")) from None
    if listing.returncode:
        raise SqueueError(" ".join(listing.stderr.split()))
    rows = (line.split("|", 3) for line in listing.stdout.splitlines())
    return {row[0]: SlurmJob(*row[1:]) for row in rows if len(row) == 4}
