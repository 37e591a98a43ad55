"""What one invocation's stages leave for each other. Only the same code reads it, so it needs no format."""

import gc
import pickle
from pathlib import Path
from typing import TypeVar

from trainmark.system.file_contents import write_atomically

Value = TypeVar("Value")


def scratch_file(folder: Path, kind: type) -> Path:
    return folder / f"{kind.__name__.lower()}.pickle"


def put(folder: Path, value: object) -> None:
    """The file is private, since a plan holds the commands and params as they were typed."""
    write_atomically(scratch_file(folder, type(value)), pickle.dumps(value), private=True)


def take(folder: Path, kind: type[Value]) -> Value:
    gc.disable()
    value: Value = pickle.loads(scratch_file(folder, kind).read_bytes())
    gc.freeze()  # it and the imports live as long as this job, so the collector need not search them
    gc.enable()
    return value
