"""The installed packages that a run's modules belong to, and the state of each."""

import base64
import csv
import hashlib
import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlparse

from trainmark.provenance.files import HASH_LENGTH
from trainmark.system import probe
from trainmark.system.file_contents import digest

# The name in a row of a RECORD file: whole, and by its first two levels.
_LISTED_NAME = re.compile(r'(?m)^"?(([^/,\n]+(?:/[^/,\n]+)?)[^,\n]*)')


class Library:
    """A folder such as site-packages, as it was when each package was first asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._versions = probe.packages([str(folder)])
        self._metadata = {probe.package_name(path): path for path in sorted(folder.glob("*-info"))[::-1]}
        self._states: dict[str, str] = {}

    def owners(self, entries: Iterable[str]) -> tuple[set[str], set[str]]:
        """Return a package for each of these entries, and the entries that no package owns.

        An entry is a file, or a folder that lies at most two levels deep.
        """
        left, packages = set(entries), set()
        modules = {module_of(entry).lower().replace("_", "-") for entry in left}
        # Most packages are named like their modules, so that few lists of files have to be read.
        for package in sorted(self._metadata, key=lambda name: name not in modules):
            if left and (owned := self._owned_by(package, left)):
                packages.add(package)
                left -= owned
        return packages, left

    def all_owners(self, entries: set[str]) -> list[str]:
        """Return every package that claims one of these entries."""
        return [package for package in self._metadata if self._owned_by(package, entries)]

    def state(self, package: str) -> str:
        """Return a package's version and a hash of its files, or nothing if it is not installed.

        The version alone would miss both an edit and `pip install .`.
        """
        if package in self._metadata and package not in self._states:
            files = digest(self._file_hashes(self._metadata[package] / "RECORD"))[:HASH_LENGTH]
            self._states[package] = f"{self._versions[package]} {files}"
        return self._states.get(package, "")

    def source_folder(self, package: str) -> Path | None:
        """Return the local folder that a package was installed from, if the installer has noted one."""
        with suppress(OSError, ValueError, KeyError):
            url = urlparse(json.loads(_read(self._metadata[package] / "direct_url.json"))["url"])
            return Path(unquote(url.path)) if url.scheme == "file" else None
        return None

    def has_module(self, name: str) -> bool:
        return (self.folder / name).is_dir() or any(
            path.suffix in (".py", ".so") for path in self.folder.glob(f"{name}.*")
        )

    def _owned_by(self, package: str, entries: set[str]) -> set[str]:
        with suppress(OSError):
            if rows := _LISTED_NAME.findall(_read(self._metadata[package] / "RECORD")):
                return entries.intersection(name for row in rows for name in row)
        modules = [package.replace("-", "_")]  # the packages of a Linux distribution have no list of files
        with suppress(OSError):
            modules += _read(self._metadata[package] / "top_level.txt").split()
        return {entry for entry in entries if module_of(entry) in modules}

    def _file_hashes(self, record: Path) -> dict[str, str]:
        """Return the hashes that the installer listed, and a new one for each file that is younger."""
        hashes = {}
        with suppress(OSError):
            installed = record.stat().st_mtime_ns
            for name, listed, *_ in (row for row in csv.reader(_read(record).splitlines()) if row[1:]):
                # Launchers and metadata differ between two installations of the same code.
                if listed and not name.startswith("..") and "-info/" not in name:
                    # Compiled code and headers are large or many, and nobody edits them.
                    is_source = ".so" not in name and "/include/" not in name
                    hashes[name] = (
                        _current_hash(f"{self.folder}/{name}", listed, installed) if is_source else listed
                    )
        return hashes


def module_of(entry: str) -> str:
    """Return the top-level module that a path inside a library folder belongs to."""
    return re.split(r"[/.]", entry, maxsplit=1)[0]


def _current_hash(path: str, listed: str, installed: int) -> str:
    try:
        if os.stat(path).st_mtime_ns <= installed:  # noqa: PTH116 (thousands of files)
            return listed
        hashed = hashlib.sha256(Path(path).read_bytes()).digest()
    except OSError:
        return ""
    return f"sha256={base64.urlsafe_b64encode(hashed).decode().rstrip('=')}"


def _read(path: Path) -> str:
    return path.read_text(errors="replace")
