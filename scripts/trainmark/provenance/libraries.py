"""The installed packages that a run's modules belong to, and the state of each."""

import base64
import csv
import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from trainmark.provenance.files import HASH_LENGTH
from trainmark.system import probe
from trainmark.system.file_contents import digest

_FIRST_TWO_LEVELS = re.compile(r'^"?([^/,\n]+(?:/[^/,\n]+)?)', re.MULTILINE)


class Library:
    """A folder such as site-packages, as it was when each package was first asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._versions = probe.packages([str(folder)])
        self._metadata = {probe.package_name(path): path for path in sorted(folder.glob("*-info"))[::-1]}
        self._states: dict[str, str] = {}

    def owners(self, entries: Iterable[str]) -> tuple[set[str], set[str]]:
        """The packages of these files or folders, each at most two levels deep, and the entries of none."""
        left, packages = set(entries), set()
        modules = {module_of(entry).lower().replace("_", "-") for entry in left}
        # Most packages are named like their modules, so that few lists of files have to be read.
        for package in sorted(self._metadata, key=lambda name: name not in modules):
            if left and (owned := self._owned_by(package, left)):
                packages.add(package)
                left -= owned
        return packages, left

    def state(self, package: str) -> str:
        """Its version and a hash of its files, since both an edit and `pip install .` keep the version."""
        if package in self._metadata and package not in self._states:
            files = digest(self._file_hashes(self._metadata[package] / "RECORD"))[:HASH_LENGTH]
            self._states[package] = f"{self._versions[package]} {files}"
        return self._states.get(package, "")

    def has_module(self, name: str) -> bool:
        return (self.folder / name).is_dir() or any(
            path.suffix in (".py", ".so") for path in self.folder.glob(f"{name}.*")
        )

    def _owned_by(self, package: str, entries: set[str]) -> set[str]:
        with suppress(OSError):
            return entries.intersection(_FIRST_TWO_LEVELS.findall(_text(self._metadata[package] / "RECORD")))
        modules = [package.replace("-", "_")]  # a distribution's own packages have no list of files
        with suppress(OSError):
            modules += _text(self._metadata[package] / "top_level.txt").split()
        return {entry for entry in entries if module_of(entry) in modules}

    def _file_hashes(self, record: Path) -> dict[str, str]:
        """As the installer listed them, but read again for a file that was written to since."""
        hashes = {}
        with suppress(OSError):
            installed = record.stat().st_mtime_ns
            for name, listed, *_ in (row for row in csv.reader(_text(record).splitlines()) if row[1:]):
                # Launchers and metadata differ between two installations of the same code.
                if listed and not name.startswith("..") and "-info/" not in name:
                    # Compiled code and headers are large or many, and nobody edits them.
                    is_source = ".so" not in name and "/include/" not in name
                    hashes[name] = (
                        _hash_now(f"{self.folder}/{name}", listed, installed) if is_source else listed
                    )
        return hashes


def _hash_now(path: str, listed: str, installed: int) -> str:
    try:
        if os.stat(path).st_mtime_ns <= installed:  # noqa: PTH116 (thousands of files)
            return listed
        hashed = hashlib.sha256(Path(path).read_bytes()).digest()
    except OSError:
        return ""
    return f"sha256={base64.urlsafe_b64encode(hashed).decode().rstrip('=')}"


def module_of(entry: str) -> str:
    return re.split(r"[/.]", entry, maxsplit=1)[0]


def _text(path: Path) -> str:
    return path.read_text(errors="replace")
