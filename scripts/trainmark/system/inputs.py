"""Hashes of the user's files that a cell names.

Names are text here: for a data set of 100,000 files, pathlib alone would take seconds before every run.
"""

import contextlib
import glob
import json
import os
import time
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from stat import S_ISLNK, S_ISREG

from trainmark.messages.errors import UserError
from trainmark.schema.files import REPORTS, RESULTS
from trainmark.system.file_contents import digest, file_digest, write_atomically
from trainmark.system.folders import user_cache

# These change by themselves, so a folder that holds them would never be the same twice.
_VOLATILE = {"__pycache__", ".git", ".snakemake", ".venv"}
# A file this young could change again without a new time stamp.
YOUNG_NS = 2_000_000_000


class InputHasher:
    """Hashes contents, and remembers each hash for as long as the file's size and time stamps stay."""

    def __init__(self, subject: Path | None = None) -> None:
        """The hashes are remembered for the working directory, or for a `subject` that several may use."""
        self._cache_file = user_cache() / "hashes" / f"{digest(str(subject or Path.cwd()))[:16]}.json"
        self._patterns: dict[str, dict[str, str]] = {}
        self._digests: dict[str, str] = {}
        self._is_cache_changed = False
        # When each file that was hashed had last been written to.
        self.modified: dict[str, int] = {}

    @cached_property
    def _cache(self) -> dict[str, list[object]]:
        """The cache of hashes. It is read at the first need, since it may list a whole data set."""
        with contextlib.suppress(OSError, ValueError):
            known: dict[str, list[object]] = json.loads(self._cache_file.read_text())
            return known
        return {}

    def hash(self, pattern: str) -> str:
        """Return one hash over the names and contents of all that a file name, folder or glob covers."""
        if pattern not in self._digests:
            if not (contents := self.files(pattern)):
                raise UserError(f"the input '{pattern}' matches no file. Paths start at {Path.cwd()}")
            self._digests[pattern] = digest(contents)
        return self._digests[pattern]

    def files(self, pattern: str) -> dict[str, str]:
        """Return the hash of each file that a pattern covers, as it was when this hasher first looked."""
        if pattern not in self._patterns:
            try:
                self._patterns[pattern] = {name: self.hash_file(name) for name in covered_names(pattern)}
            except OSError as error:
                raise UserError(f"cannot read the input {error.filename}: {error.strerror}") from None
            self.remember()
        return self._patterns[pattern]

    def hash_file(self, name: str) -> str:
        stat = os.stat(name)
        self.modified[name] = stat.st_mtime_ns
        # The change time also catches an edit after which the modification time was put back.
        stamp = [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino]
        known = self._cache.get(name, [])
        if known[:-1] == stamp:
            return str(known[-1])
        contents = file_digest(Path(name))
        if time.time_ns() - stat.st_ctime_ns > YOUNG_NS:
            self._cache[name], self._is_cache_changed = [*stamp, contents], True
        return contents

    def remember(self) -> None:
        if self._is_cache_changed:
            with contextlib.suppress(OSError):
                write_atomically(self._cache_file, json.dumps(self._cache))
        self._is_cache_changed = False


def covered_names(pattern: str) -> Iterator[str]:
    """Yield the files that a file name, folder or glob covers, spelt as pathlib would."""
    pattern = str(Path(pattern).expanduser())
    ours = frozenset({str(RESULTS.resolve()), str(REPORTS.resolve())})
    if os.path.lexists(pattern):
        yield from _walk(pattern, ours)
        return

    @cache
    def is_ours(folder: str) -> bool:
        return any(Path(folder).resolve().is_relative_to(each) for each in ours)

    for match in glob.iglob(pattern, recursive=True):
        match = match.rstrip("/") or match
        mode = os.lstat(match).st_mode
        folder = os.path.dirname(os.path.realpath(match) if S_ISLNK(mode) else match)
        if _VOLATILE.isdisjoint(match.split("/")) and not is_ours(folder):
            yield from [match] if S_ISREG(mode) else _walk(match, ours)


def _walk(name: str, excluded: frozenset[str]) -> Iterator[str]:
    if os.path.isfile(name):
        yield name
    elif os.path.isdir(name) and (folder := os.path.realpath(name)) not in excluded:
        with os.scandir(name) as entries:
            children = [entry for entry in entries if entry.name not in _VOLATILE]
        for child in children:
            path = child.name if name == "." else child.path
            if child.is_file(follow_symlinks=False):
                yield path
            else:
                yield from _walk(path, excluded | {folder})
