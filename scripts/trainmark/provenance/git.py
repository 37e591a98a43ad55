"""The state of the git checkout in which a run works."""

import re
import subprocess
from contextlib import suppress

_GIT_SECONDS = 30


def git_state() -> dict[str, str]:
    """The working directory's commit, and whether a tracked file differs from it. Empty outside git."""
    options = ["--porcelain=v2", "--branch", "--untracked-files=no", "--", ":/", ":!results", ":!reports"]
    with suppress(OSError, subprocess.SubprocessError):
        lines = subprocess.run(
            ["git", "--no-optional-locks", "status", *options],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_GIT_SECONDS,
        ).stdout
        if commit := re.search(r"^# branch.oid ([0-9a-f]{12})", lines, re.MULTILINE):
            is_dirty = any(not line.startswith("#") for line in lines.splitlines())
            return {"commit": commit[1], "dirty": "yes" if is_dirty else "no"}
    return {}
