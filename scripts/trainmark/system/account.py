"""Lets a user run who has no passwd entry, as under `docker run --user`."""

import getpass
import os
from pathlib import Path

from trainmark.schema.files import SCRATCH


def ensure_user_and_home(scratch: Path = SCRATCH) -> None:
    """Give the user a name and a cache folder, without which Snakemake ends in a traceback."""
    try:
        getpass.getuser()
    except (KeyError, OSError):
        os.environ["USER"] = str(os.getuid())
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (leaves the ~ where there is no home)
    if not home.is_absolute():
        os.environ["HOME"] = str(scratch.absolute())
    elif not os.access(home, os.W_OK) and not os.access(home / ".cache", os.W_OK):
        os.environ.setdefault("XDG_CACHE_HOME", str(scratch.absolute() / ".cache"))
