"""Calls Slurm's own commands."""

import os
import shutil
import subprocess

from trainmark.messages.errors import UserError

# By these the commands find their cluster.
CONFIG_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER")
_SECONDS = 120


class SlurmError(Exception):
    """A command of Slurm refused, or gave no answer."""


def ask(*command: str, script: str = "") -> str:
    """Return what the command prints. `script` is its input."""
    try:
        ended = subprocess.run(
            command,
            input=script,
            env=_environment(),
            capture_output=True,
            text=True,
            errors="surrogateescape",
            timeout=_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SlurmError(getattr(error, "strerror", "no answer")) from None
    if ended.returncode:
        raise SlurmError(" ".join(ended.stderr.split()))
    return ended.stdout


def is_installed() -> bool:
    return bool(shutil.which("sbatch"))


def require_slurm(otherwise: str) -> None:
    """`otherwise` says how to do the same without Slurm."""
    if not is_installed():
        raise UserError(
            "there is no Slurm here: sbatch is not in PATH. "
            f"Use the cluster's login node, or load its Slurm module. {otherwise}"
        )


def _environment() -> dict[str, str]:
    # Variables such as SQUEUE_PARTITION would hide jobs and nodes.
    env = {name: text for name, text in os.environ.items() if not name.startswith(("SQUEUE_", "SINFO_"))}
    if "SLURM_JOB_ID" in env:  # a new job would inherit the shape of the one that we are in
        kept = (*CONFIG_VARIABLES, "SLURM_JWT")
        env = {name: text for name, text in env.items() if name in kept or not name.startswith("SLURM_")}
    return env | {"SLURM_TIME_FORMAT": "%Y-%m-%d %H:%M"}
