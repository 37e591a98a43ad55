"""Starts a program in an image with Apptainer, as a process below this one."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from trainmark.messages.images import ImageMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.system.images import Image, sharing

# The names of the processes that it keeps beside the program.
HELPERS = ("apptainer", "starter", "starter-suid", "squashfuse", "squashfuse_ll", "fuse-overlayfs")
_PREFIXES = ("APPTAINER", "SINGULARITY")
_STEERING = re.compile(r"(APPTAINER|SINGULARITY)(ENV_\w+|_(BIND|BINDPATH|MOUNT|OVERLAY))")
# These would cut a rank off from its variables, its GPUs or its neighbours.
_ISOLATING = [
    f"{each}_{name}" for each in _PREFIXES for name in ("CLEANENV", "COMPAT", "CONTAIN", "CONTAINALL")
]
_START_SECONDS = 300


class _Trial(NamedTuple):
    """How an image starts on this machine, or why it does not."""

    options: tuple[str, ...] = ()
    has_bash: bool = False
    error: str = ""


def command(image: Image, paths: Iterable[str | Path] = (), on_gpu: bool = False) -> list[str]:
    """Return the start of a command line that runs the rest in the image, where it also sees `paths`."""
    return _command(image, paths, [*_trial(image).options, *(["--nv"] if on_gpu else [])])


def obstacle(image: Image) -> Diagnostic | None:
    if not shutil.which("apptainer"):
        return ImageMessage.APPTAINER_MISSING(image=image.name)
    error = _trial(image).error
    return ImageMessage.IMAGE_DOES_NOT_START(image=image.name, error=error) if error else None


def has_bash(image: Image) -> bool:
    return _trial(image).has_bash


def why_broken() -> str:
    """Return why Apptainer starts no container here, or nothing. It tries an empty image."""
    shell = ",".join(filter(os.path.exists, ("/bin", "/lib", "/lib64", "/usr")))
    with tempfile.TemporaryDirectory(prefix="trainmark-") as folder:
        for name in ("dev", "etc", "proc", "sys", "tmp"):
            Path(folder, name).mkdir()
        return _trial(Image(folder), f"--bind={shell}").error


def steering_variables() -> set[str]:
    """Return the variables that are set, and put other files or variables into a container."""
    return set(filter(_STEERING.fullmatch, os.environ))


def _command(image: Image, paths: Iterable[str | Path], options: Iterable[str]) -> list[str]:
    # Unlike --bind, which splits at commas and colons, --mount takes any name, quoted as in a CSV file.
    quoted = (str(path).replace('"', '""') for path in sharing.shared_paths(paths))
    mounts = [f'--mount=type=bind,"source={path}","destination={path}"' for path in quoted]
    start = [*sharing.without([*sharing.HOSTS_OWN, *_ISOLATING]), "apptainer", "--silent", "exec"]
    return [*start, "--no-eval", *options, *mounts, f"--pwd={Path.cwd()}", str(image.path)]


@cache
def _trial(image: Image, *given: str) -> _Trial:
    """Try Apptainer as it is set up, and then in a user namespace, which root needs inside a container."""
    for options in (given, (*given, "--userns")):
        try:
            done = subprocess.run(
                [*_command(image, (), options), "/bin/sh", "-c", "command -v bash; exit 0"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_START_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return _Trial(error=f"no answer in {_START_SECONDS} s")
        if not done.returncode:
            return _Trial(options, "bash" in done.stdout)
    lines = re.sub(r"\x1b\[\d*m|(FATAL|ERROR) *: *", "", done.stderr).strip().splitlines()
    return _Trial(error=[f"exit status {done.returncode}", *lines][-1])
