"""Advice to measure again, as a command that can be pasted."""

import glob
import re
import shlex

RERUN_FIELD = "again"
RERUN_STALE = "add: --config rerun_stale=true"
_OPTION = re.compile(r"add: --config (?=rerun(_stale)?=)")


def rerun(benchmark: str) -> str:
    return f"add: --config rerun={shlex.quote(glob.escape(benchmark))}"


def with_command(text: str, command: str) -> str:
    """`command` is the one that started the workflow, and ends in the values of its --config."""
    return _OPTION.sub(lambda _: f"run: {command} ", text) if command else text
