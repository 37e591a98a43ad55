"""The state of the git checkout in which a run works."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

_GIT_SECONDS = 30
_COMMIT = re.compile(r"^# branch.oid ([0-9a-f]{12})", re.MULTILINE)


def git_state() -> dict[str, str]:
    """Return the working directory's commit, and whether a tracked file differs. Outside git, nothing."""
    options = ["--porcelain=v2", "--branch", "--untracked-files=no", "--", ":/", ":!results", ":!reports"]
    with suppress(OSError, subprocess.SubprocessError):
        folders = (Path.cwd(), *Path.cwd().parents)
        if "GIT_DIR" not in os.environ and not any(os.path.lexists(each / ".git") for each in folders):
            return {}  # without starting a process
        lines = subprocess.run(
            ["git", "--no-optional-locks", "status", *options],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_GIT_SECONDS,
        ).stdout
        if commit := _COMMIT.search(lines):
            is_dirty = any(not line.startswith("#") for line in lines.splitlines())
            return {"commit": commit[1], "dirty": "yes" if is_dirty else "no"}
    return {}
