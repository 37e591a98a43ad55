"""Copies a user's folder, so that programs can run in the copy and leave the original as it is."""

import os
import shutil
from collections import deque
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# Beyond these limits, what git does not track is taken for data, and is linked.
MOST_ENTRIES = 20_000
MOST_BYTES = 512 * 2**20
# An environment works only in the place where it was made.
_SIGNS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")


def copy_folder(
    source: Path, target: Path, tracked: Collection[str], is_left_out: Callable[[Path], bool]
) -> None:
    """Fill `target`, level by level, so that a deep data set does not use up the limits before the code."""
    needed = {source / part for name in tracked for part in (Path(name), *Path(name).parents)}
    copier = _Copier(source, target, needed | {source}, MOST_ENTRIES, MOST_BYTES)
    waiting = deque([source])
    while waiting:
        if not is_left_out(path := waiting.popleft()):
            waiting += copier.add(path)


@dataclass
class _Copier:
    source: Path
    target: Path
    # These are copied whatever their size.
    needed: set[Path]
    entries_left: int
    bytes_left: int

    def add(self, path: Path) -> list[Path]:
        """Copy or link one entry, and return the entries below it that are still to be added."""
        copy = self.target / path.relative_to(self.source)
        if path.is_symlink():
            copy.symlink_to(self._destination(path))
            return []
        with suppress(PermissionError):
            if path.is_dir() and (entries := self._entries_to_copy(path)) is not None:
                copy.mkdir(mode=path.stat().st_mode | 0o700, exist_ok=True)
                return entries
            if path.is_file() and self._has_room_for(path):
                shutil.copy2(path, copy)
                return []
        copy.symlink_to(path)
        return []

    def _destination(self, link: Path) -> str:
        """Return where a copied link points. One that stays inside the folder stays inside the copy."""
        destination = Path(os.path.normpath(link.parent / link.readlink()))
        is_inside = destination.is_relative_to(self.source)
        return os.path.relpath(destination, link.parent) if is_inside else str(link.resolve())

    def _entries_to_copy(self, folder: Path) -> list[Path] | None:
        entries = sorted(folder.iterdir())
        if folder not in self.needed:
            is_environment = any(entry.name in _SIGNS_OF_AN_ENVIRONMENT for entry in entries)
            if is_environment or len(entries) > self.entries_left:
                return None
            self.entries_left -= len(entries)
        return entries

    def _has_room_for(self, file: Path) -> bool:
        if file not in self.needed:
            # No single file may take the room of all the small ones.
            if (size := file.stat().st_size) > max(self.bytes_left / 2, 2**16):
                return False
            self.bytes_left -= size
        return True
