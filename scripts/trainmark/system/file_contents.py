"""Writes a file in one step, and hashes files and data."""

import hashlib
import json
import os
from functools import partial
from pathlib import Path


def write_atomically(path: Path, contents: str | bytes, private: bool = False) -> None:
    """Write a file so that readers see the old contents or the new, whenever the writer dies.

    A private file is the owner's alone from its creation.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.unlink(missing_ok=True)  # one that a dead process left would keep its mode
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            file.write(contents.encode() if isinstance(contents, str) else contents)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def digest(data: object) -> str:
    """Hash JSON data, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
