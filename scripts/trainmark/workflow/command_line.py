"""The command that started the workflow, as advice repeats it."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterable, Mapping
from itertools import dropwhile
from pathlib import Path

# How `trainmark run` tells Snakemake what the user typed.
TYPED_COMMAND = "TRAINMARK_TYPED_COMMAND"


def program() -> list[str]:
    """Return the shortest words that start this program from the working directory."""
    path = Path(sys.argv[0]).absolute()
    if path.name == "__main__.py":
        return [sys.executable, "-m", path.parent.name]
    if (found := shutil.which(path.name)) and Path(found).absolute() == path:
        return [path.name]
    return [f"./{path.relative_to(Path.cwd())}" if path.is_relative_to(Path.cwd()) else str(path)]


def typed_command() -> list[str]:
    """Return what the user typed. This works once, since the runs must not inherit the variable."""
    return shlex.split(os.environ.pop(TYPED_COMMAND, "")) or [*program(), *sys.argv[1:]]


def overrides_in(settings: Iterable[str]) -> dict[str, str]:
    """Read the values of --config, each of which is KEY=VALUE."""
    return {key: value for key, _, value in (item.partition("=") for item in settings)}


def to_measure_again(command: list[str], overrides: Mapping[str, str]) -> str:
    """Return the command with its --config last, so that `rerun` can follow. A second would replace it."""
    kept, rest = [], list(command)
    while rest:
        word = rest.pop(0)
        if word in ("--config", "-C"):
            rest = list(dropwhile(lambda each: not each.startswith("-"), rest))
        elif not word.startswith("--config="):
            kept.append(word)
    settings = [f"{key}={value}" for key, value in overrides.items() if key != "rerun_stale"]
    return shlex.join([*kept, "--config", *settings])
