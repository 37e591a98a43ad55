"""Hashes of the user's files that a cell names."""

import contextlib
import glob
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path

from trainmark.schema.errors import UserError
from trainmark.schema.files import REPORTS, RESULTS, digest, file_digest, write_atomically
from trainmark.system.folders import user_cache

# These change by themselves, so a folder that holds them would never be the same twice.
_VOLATILE = {"__pycache__", ".git", ".snakemake", ".venv"}
# A file this young could change again without a new time stamp.
_YOUNG_NS = 2_000_000_000


class InputHasher:
    """Hashes contents, and remembers each hash for as long as the file's size and time stamps stay."""

    def __init__(self) -> None:
        self._cache_file = user_cache() / "hashes" / f"{digest(str(Path.cwd()))[:16]}.json"
        self._known: dict[str, list[object]] = {}
        self._patterns: dict[str, dict[str, str]] = {}
        self._digests: dict[str, str] = {}
        self._has_news = False
        with contextlib.suppress(OSError, ValueError):
            self._known = json.loads(self._cache_file.read_text())

    def hash(self, pattern: str) -> str:
        """One hash over the names and contents of all that a file name, folder or glob covers."""
        if pattern not in self._digests:
            if not (contents := self.files(pattern)):
                raise UserError(f"the input '{pattern}' matches no file. Paths start at {Path.cwd()}")
            self._digests[pattern] = digest(contents)
        return self._digests[pattern]

    def files(self, pattern: str) -> dict[str, str]:
        """The hash of each file that it covers, as they were when this hasher first looked."""
        if pattern not in self._patterns:
            try:
                self._patterns[pattern] = {str(path): self.hash_file(path) for path in covered_files(pattern)}
            except OSError as error:
                raise UserError(f"cannot read the input {error.filename}: {error.strerror}") from None
            self.remember()
        return self._patterns[pattern]

    def hash_file(self, path: Path) -> str:
        stat = path.stat()
        # The change time also catches an edit after which the modification time was put back.
        stamp = [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino]
        known = self._known.get(str(path), [])
        if known[:-1] == stamp:
            return str(known[-1])
        contents = file_digest(path)
        if time.time_ns() - stat.st_ctime_ns > _YOUNG_NS:
            self._known[str(path)], self._has_news = [*stamp, contents], True
        return contents

    def remember(self) -> None:
        if self._has_news:
            with contextlib.suppress(OSError):
                write_atomically(self._cache_file, json.dumps(self._known))
        self._has_news = False


def covered_files(pattern: str) -> Iterator[Path]:
    pattern = str(Path(pattern).expanduser())
    ours = {RESULTS.resolve(), REPORTS.resolve()}
    if os.path.lexists(pattern):
        yield from _walk(Path(pattern), ours)
        return
    for match in map(Path, sorted(glob.glob(pattern, recursive=True))):  # noqa: PTH207 (may be absolute)
        if _VOLATILE.isdisjoint(match.parts) and ours.isdisjoint(match.resolve().parents):
            yield from _walk(match, ours)


def _walk(path: Path, excluded: set[Path]) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir() and path.resolve() not in excluded:
        for child in path.iterdir():
            if child.name not in _VOLATILE:
                yield from _walk(child, excluded | {path.resolve()})
