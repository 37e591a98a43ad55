"""The environment variables that a run inherits, and that count as a part of what it depends on."""

import json
import os
import re
from collections.abc import Iterable

from trainmark.provenance.files import HASH_LENGTH
from trainmark.system.file_contents import digest
from trainmark.system.secrets.masking import looks_secret

HASHED = "<hashed "
# Tells a job which variables the workflow had, each with a hash that is too short to give its value away.
_WORKFLOW_VARIABLES = "TRAINMARK_WORKFLOW_VARIABLES"
_PLAIN_VALUE = re.compile(r"[-\d.e]{1,12}|[\w.,-]{1,7}|/[\w./-]{,100}")
_DIFFERS_BETWEEN_JOBS = re.compile(
    # The runner, Snakemake, a scheduler or the shell sets these for each run.
    r"(SLURM|PBS|LSB|LSF|SGE|OMPI|PMIX?|TRAINMARK|BASH|TORCHELASTIC)_\w+|(LOCAL_)?(RANK|WORLD_SIZE)"
    r"|(OMP|GOTO|OPENBLAS|MKL|NUMEXPR)_NUM_THREADS|VECLIB_MAXIMUM_THREADS|CUDA_VISIBLE_DEVICES"
    r"|PYTHONUNBUFFERED|HOSTNAME|TE?MP(DIR)?|(OLD)?PWD|SHLVL|_|MASTER_(ADDR|PORT)"
    # A CI service sets these for each of its jobs.
    r"|(CI|GITHUB|GITLAB|RUNNER|BUILDKITE|CIRCLE|JENKINS)_\w+|CI|WORKSPACE|GIT_(COMMIT|BRANCH)"
    r"|(\w+_)?(JOB|RUN|BUILD|PIPELINE|POD|SESSION)_?(ID|NUMBER|NAME|URL|TAG|UID)"
    # These differ between logins. What a search path leads to is recorded itself.
    r"|(SSH|XDG|DBUS|VSCODE|TMUX)_\w+|TMUX|STY|TERM|DISPLAY|COLUMNS|LINES|USER|LOGNAME|HOME|(PYTHON)?PATH"
    # This one only sets how much is logged.
    r"|TF_CPP_MIN_LOG_LEVEL"
)
# The frameworks' own are in system/machine.py.
_STEERS_SPEED = re.compile(
    r"(ATEN|ONEDNN|DNNL|MKL|KMP|OMP|GOMP|MALLOC|CUBLAS|CUDNN|TORCHINDUCTOR|TORCHDYNAMO|TORCH_COMPILE|JAX)_\w+"
    r"|LD_PRELOAD|CUDA_(LAUNCH_BLOCKING|MODULE_LOADING|DEVICE_MAX_CONNECTIONS)|NVIDIA_TF32_OVERRIDE"
    r"|PYTHON(MALLOC|TRACEMALLOC|OPTIMIZE|DEVMODE)|KERAS_BACKEND"
)


def counts(name: str) -> bool:
    """Tell whether a new value is a reason to measure again. That of a password or a job's id is not."""
    return not _DIFFERS_BETWEEN_JOBS.fullmatch(name) and not looks_secret(name, os.environ.get(name, ""))


def recorded_value(name: str) -> str:
    """Return a variable's value for the record. All but a number, a short word or a path is hashed.

    A variable of any name may hold a secret.
    """
    value = os.environ.get(name, "")
    return value if not value or _PLAIN_VALUE.fullmatch(value) else f"{HASHED}{digest(value)[:HASH_LENGTH]}>"


def speed_variables() -> dict[str, str]:
    """Return the variables that are set and steer an interpreter or its libraries for arithmetic."""
    return {
        name: recorded_value(name) for name in filter(_STEERS_SPEED.fullmatch, os.environ) if counts(name)
    }


def tell_jobs() -> None:
    """Pass the workflow's variables on to the jobs that it will start, for `set_by_the_job`."""
    os.environ[_WORKFLOW_VARIABLES] = json.dumps(
        {name: _short_hash(name) for name in os.environ if counts(name)}
    )


def set_by_the_job(names: Iterable[str], on_cluster: bool) -> list[str]:
    """Return the variables that a scheduler or a node has changed on the way from the workflow to here."""
    if _WORKFLOW_VARIABLES not in os.environ:
        return sorted(names) if on_cluster else []
    hashes = json.loads(os.environ[_WORKFLOW_VARIABLES])
    return sorted(name for name in names if hashes.get(name, "") != _short_hash(name))


def _short_hash(name: str) -> str:
    return digest(os.environ[name])[:4] if name in os.environ else ""
