"""The runner's end of train/hooks/loaded.py: gives a run's processes the hook, and reads what it noted."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from trainmark.system.folders import PACKAGE
from trainmark.train.hooks import loaded

# For each kind of note, the time in nanoseconds at which each name first came up.
Notes = dict[str, dict[str, int]]


@contextmanager
def notes_file() -> Iterator[Path]:
    """Provide a file for the notes on the node's own disk, where appending is quick and atomic.

    Its folder keeps other users out, since a file beside it tells the runner to end the run.
    """
    with tempfile.TemporaryDirectory(prefix="trainmark-", ignore_cleanup_errors=True) as folder:
        (notes := Path(folder, "loaded")).touch()
        yield notes


def hook_variables(notes: Path, env: Mapping[str, str], is_command: bool) -> dict[str, str]:
    """Return what to add to a process's `env`. Built-in training starts the hook by itself."""
    folders = [str(PACKAGE / "train/hooks/startup"), env.get("PYTHONPATH", os.environ.get("PYTHONPATH"))]
    python_path = {"PYTHONPATH": os.pathsep.join(filter(None, folders))} if is_command else {}
    return {loaded.VARIABLE: str(notes)} | python_path


def read_notes(path: Path) -> Notes:
    notes: Notes = {}
    for note in os.fsdecode(path.read_bytes()).split("\0")[:-1]:
        kind, time, name = note.split(" ", 2)
        notes.setdefault(kind, {}).setdefault(name, int(time))
    return notes


def joined(parts: Iterable[Notes]) -> Notes:
    """Merge the notes of all nodes. The result has every kind of note, if only empty."""
    notes: Notes = defaultdict(dict)
    for part in parts:
        for kind, names in part.items():
            notes[kind] = names | notes[kind]
    return notes
