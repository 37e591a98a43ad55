"""Asks Slurm for the user's jobs."""

import re
from pathlib import Path
from typing import NamedTuple

from trainmark.workflow.slurm.commands import SlurmError, ask

_ENDED = (
    "BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED",
    "TIMEOUT",
)  # fmt: skip
# In the order of the fields of `SlurmJob`, after the job's number.
_FIELDS = "%i %T %k %Z %j %r %S %P %D %N %n %x %f %b %L"
# A constraint, a name and a folder may hold any printable character.
_SEPARATOR = "\x1f"
_NOTHING = ("(null)", "N/A")


class SlurmJob(NamedTuple):
    state: str
    comment: str
    folder: str
    name: str = ""
    # Why it waits, and when it has started or is expected to.
    reason: str = ""
    start: str = ""
    partition: str = ""
    least_nodes: str = "1"
    nodes: str = ""
    required_nodes: str = ""
    excluded_nodes: str = ""
    constraint: str = ""
    gres: str = ""
    time_left: str = ""

    @property
    def has_ended(self) -> bool:
        return self.state in _ENDED

    @property
    def waits(self) -> bool:
        return self.state == "PENDING"

    @property
    def is_of_this_folder(self) -> bool:
        return Path(self.folder).resolve() == Path.cwd()

    @property
    def node_count(self) -> int:
        return int(self.least_nodes) if self.least_nodes.isdecimal() else 1

    @property
    def gpus_per_node(self) -> tuple[str, int]:
        """Their type, which may be empty, and their number."""
        found = re.search(r"gpu:(?:([^:,]+):)?(\d+)", self.gres)
        return (found[1] or "", int(found[2])) if found else ("", 0)


def own_jobs(only: str = "") -> dict[str, SlurmJob]:
    """Return the user's jobs by their numbers, or only one. Slurm forgets a job some time after its end."""
    layout = f"--format={_FIELDS.replace(' ', _SEPARATOR)}"
    try:
        chosen = f"--jobs={only}" if only else "--me"
        listing = ask("squeue", chosen, "--all", "--array", "--states=all", "--noheader", layout)
    except SlurmError as error:
        if only and "Invalid job id" in str(error):
            return {}
        raise
    rows = (
        ["" if text in _NOTHING else text for text in line.split(_SEPARATOR)] for line in listing.split("\n")
    )
    return {row[0]: SlurmJob(*row[1:]) for row in rows if len(row) == len(_FIELDS.split())}
