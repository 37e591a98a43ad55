"""A cell whose files hold a secret is its owner's alone. The mode of its folder marks it as such."""

import stat
from contextlib import suppress
from pathlib import Path

from trainmark.schema.spec import Spec
from trainmark.system.file_contents import write_atomically
from trainmark.system.secrets.cell_secrets import secrets_of

_OF_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def is_private(path: Path) -> bool:
    return path.exists() and not path.stat().st_mode & _OF_OTHERS


def make_private(path: Path) -> None:
    """Close a file to other users, unless it is theirs or the file system has no modes."""
    with suppress(OSError):
        path.chmod(stat.S_IMODE(path.stat().st_mode) & ~_OF_OTHERS)


def write_spec_file(path: Path, spec: Spec, text: str) -> None:
    """Write spec.json. With a secret, first close the folder, which also covers what the program writes."""
    if has_secrets := bool(secrets_of(spec.settings)):
        path.parent.mkdir(mode=stat.S_IRWXU, parents=True, exist_ok=True)
        make_private(path.parent)
    write_atomically(path, text, private=has_secrets)


def in_private_cell(run_file: Path) -> bool:
    """Tell whether a file in a run's folder must be private. It need not exist yet."""
    return is_private(run_file.parent) or is_private(run_file.parent.parent)
