"""The file that tells a runner which runs its job has. It is named after the first of them."""

import json
from dataclasses import asdict
from pathlib import Path

from trainmark.schema.files import SCRATCH
from trainmark.schema.job import Member
from trainmark.store import Store
from trainmark.system.file_contents import write_atomically


def write_members(store: Store, invocation: str, members: list[Member]) -> None:
    path = store.root / _path(invocation, members[0].cell, members[0].repeat)
    write_atomically(path, json.dumps([asdict(member) for member in members]))


def read_members(invocation: str, cell: str, repeat: int) -> list[Member]:
    """Return the runs of a job. Without a file, it has only the run that it is named after."""
    path = _path(invocation, cell, repeat)
    return (
        [Member(**each) for each in json.loads(path.read_text())] if path.exists() else [Member(cell, repeat)]
    )


def _path(invocation: str, cell: str, repeat: int) -> Path:
    return SCRATCH / invocation / cell / f"r{repeat}.json"
