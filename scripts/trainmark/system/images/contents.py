"""A hash of an image's file or folder. Each file is read once, and again only after it has changed."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from stat import S_ISDIR, S_ISLNK, S_ISREG

from trainmark.system.file_contents import digest
from trainmark.system.inputs import InputHasher

_HASH_LENGTH = 12
# A container has the host's in their place.
_COVERED = ("dev", "proc", "sys", "tmp")


def contents_of(image: Path) -> str:
    hasher = InputHasher(image)
    try:
        if image.is_dir():
            return digest(sorted(_entries(str(image), "", hasher)))[:_HASH_LENGTH]
        return hasher.hash_file(str(image))[:_HASH_LENGTH]
    except OSError:  # it is gone, or no file
        return ""
    finally:
        hasher.remember()


def _entries(root: str, folder: str, hasher: InputHasher) -> Iterator[tuple[str, int, str]]:
    """Yield each file's name, mode and contents. Links are not followed, since they mean the image's root."""
    with suppress(OSError), os.scandir(f"{root}/{folder}") as entries:
        for entry in entries:
            name, stat = folder + entry.name, entry.stat(follow_symlinks=False)
            if S_ISDIR(stat.st_mode) and name not in _COVERED and entry.name != "__pycache__":
                yield from _entries(root, f"{name}/", hasher)
            elif S_ISLNK(stat.st_mode):
                yield name, 0, os.readlink(entry)  # noqa: PTH115 (an image has 100,000 files)
            elif S_ISREG(stat.st_mode):
                contents = f"{stat.st_size} {stat.st_mtime_ns}"  # for one that only root may read
                with suppress(OSError):
                    contents = hasher.hash_file(entry.path)
                yield name, stat.st_mode, contents
