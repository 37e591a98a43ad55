"""The cells that a folder holds, whichever config asked for them."""

import fcntl
import re
import shutil
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from trainmark.schema.files import RESULTS
from trainmark.schema.run import Run
from trainmark.schema.spec import Spec
from trainmark.store import Store

# What a cell's folder holds of ours, besides its spec.json: runs, locks, and drafts of an interrupted write.
_OUR_FOLDERS = re.compile(r"r\d+|attempts|archive|history")
_OUR_FILES = re.compile(r"\.r\d+\.(lock|soft)|\.spec\.json\.\d+")


@dataclass(frozen=True)
class StoredCell:
    spec: Spec
    folder: Path
    # By repeat.
    runs: dict[int, Run]

    @property
    def id(self) -> str:
        return self.spec.cell

    @property
    def measured(self) -> datetime:
        """When its latest run began; without runs, when it was planned."""
        with suppress(ValueError):
            return max(datetime.fromisoformat(run.started) for run in self.runs.values() if run.started)
        return datetime.fromtimestamp((self.folder / "spec.json").stat().st_mtime, UTC)

    @property
    def tally(self) -> str:
        statuses = Counter(run.status for run in self.runs.values())
        return ", ".join(f"{count} {status}" for status, count in statuses.items()) or "none"

    def size(self) -> int:
        """In bytes, with its archive and earlier attempts."""
        total = 0
        for path in self.folder.rglob("*"):
            with suppress(FileNotFoundError):  # a run may be writing here
                total += 0 if path.is_dir() else path.lstat().st_size
        return total


def stored_cells(store: Store) -> list[StoredCell]:
    """Oldest first."""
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
    """Those whose runner holds its lock."""
    folder = store.root / RESULTS / cell
    held = [*folder.glob(".r*.soft"), *filter(_is_locked, folder.glob(".r*.lock"))]
    return {int(path.stem[2:]) for path in held if path.stem[2:].isdecimal()}


def _is_locked(path: Path) -> bool:
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def remove(cell: StoredCell) -> None:
    """Removes what we stored of a cell. A file that the user put beside its runs stays, with the folder.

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
