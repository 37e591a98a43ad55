"""Lists and removes the cells that a folder holds, whichever config asked for them."""

import fcntl
import os
import re
import shutil
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from trainmark.schema.files import RESULTS
from trainmark.schema.run import Run
from trainmark.schema.spec import Spec
from trainmark.store import Store, names_in

# What a cell's folder holds of ours, besides its spec.json: runs, locks, and drafts of an interrupted write.
_OUR_FOLDERS = re.compile(r"r\d+|attempts|archive|history")
_LOCK = re.compile(r"\.r(\d+)\.(lock|soft)")
_OUR_FILES = re.compile(rf"{_LOCK.pattern}|\.spec\.json\.\d+")


@dataclass(frozen=True)
class StoredCell:
    spec: Spec
    folder: Path
    # By repeat.
    runs: dict[int, Run]

    @property
    def id(self) -> str:
        return self.spec.cell

    @cached_property
    def measured(self) -> datetime:
        """Return when its latest run began or, without runs, when it was planned."""
        with suppress(ValueError):
            return max(datetime.fromisoformat(run.started) for run in self.runs.values() if run.started)
        return datetime.fromtimestamp((self.folder / "spec.json").stat().st_mtime, UTC)

    @property
    def tally(self) -> str:
        statuses = Counter(run.status for run in self.runs.values())
        return ", ".join(f"{count} {status}" for status, count in statuses.items()) or "none"

    def size(self) -> int:
        """Return its size in bytes, with its archive and earlier attempts."""
        return _size_of(self.folder)


def _size_of(folder: str | Path) -> int:
    total = 0
    # A run may be writing here, and another user's cell may be closed to us.
    with suppress(FileNotFoundError, PermissionError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                if entry.is_dir(follow_symlinks=False):
                    total += _size_of(entry.path)
                elif not entry.is_dir():
                    total += entry.stat(follow_symlinks=False).st_size
    return total


def stored_cells(store: Store) -> list[StoredCell]:
    """Return all cells, oldest first."""
    cells = [
        StoredCell(
            spec,
            store.root / RESULTS / spec.cell,
            {n: run for n in store.repeats(spec.cell) if (run := store.read_run(spec.cell, n))},
        )
        for spec in store.specs()
    ]
    return sorted(cells, key=lambda cell: cell.measured)


def running_repeats(store: Store, cell: str) -> set[int]:
    """Return the repeats whose runner holds its lock."""
    folder = f"{store.root}/{RESULTS}/{cell}"
    locks = filter(None, map(_LOCK.fullmatch, names_in(folder)))
    return {int(lock[1]) for lock in locks if lock[2] == "soft" or _is_locked(f"{folder}/{lock[0]}")}


def _is_locked(path: str) -> bool:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path takes longer than the check)
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def remove(cell: StoredCell) -> None:
    """Remove what we stored of a cell. A file that the user put beside its runs stays, with the folder.

    Its spec.json goes last, so that an interrupted removal can be done again.
    """
    if cell.folder.is_symlink():  # what it points to may be another folder's result
        cell.folder.unlink()
        return
    for path in cell.folder.iterdir():
        if _OUR_FOLDERS.fullmatch(path.name) and path.is_dir():
            path.unlink() if path.is_symlink() else shutil.rmtree(path)
        elif _OUR_FILES.fullmatch(path.name):
            path.unlink()
    (cell.folder / "spec.json").unlink()
    if not any(cell.folder.iterdir()):
        cell.folder.rmdir()
