"""Asks all hosts of a pool at once whether they can run trainmark in this folder, and what they have."""

import json
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from trainmark.launch.machine_lock import boot_id
from trainmark.launch.remote import command_on, ssh
from trainmark.messages.hosts import HostMessage
from trainmark.messages.pool import PoolMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.files import SCRATCH
from trainmark.schema.pool import Host, Pool, Reach
from trainmark.workflow.pool.head import most_at_once

OnMissing = Callable[[str, Diagnostic], None]

# ssh and srun give up on a dead host much sooner. This is for one whose shared folder hangs.
_SECONDS = 90
_NO_FOLDER, _NO_PYTHON = 91, 92
# Listing the folder makes NFS look again.
_SCRIPT = (
    f'ls "${{1%/*}}" >/dev/null 2>&1; test -e "$1" || exit {_NO_FOLDER}; test -x "$2" || exit {_NO_PYTHON}; '
    'exec "$2" -P -m trainmark.launch.remote.describe "$3"'
)


def survey(pool: Pool, on_missing: OnMissing = lambda *_: None) -> Pool:
    """Return the pool with what its hosts have answered. `on_missing` hears at once of each that fails."""
    found: dict[str, Host] = {}
    missing: dict[str, Diagnostic] = {}
    here: list[tuple[bool, str]] = []
    with _new_file() as file, ThreadPoolExecutor(most_at_once()) as threads:
        asked = {threads.submit(_ask, host, pool.reach, file): host for host in pool.hosts}
        try:
            for future in as_completed(asked):
                name, answer = asked[future].name, future.result()
                if isinstance(answer, Diagnostic):
                    missing[name] = answer
                    on_missing(name, answer)
                    continue
                found[name] = _joined(asked[future], answer)
                here += [(answer.name != socket.gethostname(), name)] if answer.boot == boot_id() else []
        finally:
            threads.shutdown(cancel_futures=True)
    return replace(
        pool,
        hosts=tuple(found[host.name] for host in pool.hosts if host.name in found),
        missing={host.name: missing[host.name] for host in pool.hosts if host.name in missing},
        head=min(here)[1] if here else "",
    )


@contextmanager
def _new_file() -> Iterator[Path]:
    """Provide a file that a host sees only if it shares this folder, and not if it has a copy of it."""
    with tempfile.NamedTemporaryFile(prefix=".survey-", dir=SCRATCH if SCRATCH.is_dir() else ".") as file:
        yield Path(file.name).absolute()


def _ask(host: Host, reach: Reach, file: Path) -> Host | Diagnostic:
    """Return what a host says of itself, or else why it cannot be used."""
    arguments = ["/bin/sh", "-c", _SCRIPT, "survey", str(file), sys.executable, reach]
    try:
        answer = subprocess.run(
            command_on(reach, host.name, arguments, host.gres_gpus),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return HostMessage.HOST_LOGIN_STUCK(host=host.name, seconds=_SECONDS)
    for line in answer.stdout.splitlines():
        if line.startswith('{"host"'):
            return Host(**json.loads(line)["host"])
    return _why_it_failed(host.name, answer)


def _why_it_failed(host: str, answer: subprocess.CompletedProcess[str]) -> Diagnostic:
    if problem := ssh.problems(answer.stderr).get(host):
        return problem
    if answer.returncode == _NO_FOLDER:
        return PoolMessage.FOLDER_NOT_SHARED(host=host, path=str(Path.cwd()))
    if answer.returncode == _NO_PYTHON:
        return HostMessage.HOST_LACKS_PYTHON(host=host, path=sys.executable)
    lines = [line for line in answer.stderr.splitlines() if line.strip()]
    if own := [line for line in lines if not line.startswith(("srun:", "slurmstepd"))]:
        return PoolMessage.SURVEY_FAILED(host=host, detail=own[-1].removeprefix("trainmark: "))
    errors = [line.partition("error: ")[2] for line in lines if "error: " in line]
    return PoolMessage.STEP_FAILED(host=host, detail=next(iter(errors), f"exit status {answer.returncode}"))


def _joined(listed: Host, own: Host) -> Host:
    """Join what Slurm or the config says of a host with what it says itself."""
    hardware, gpus, first_gpus = own.hardware, tuple(own.gpus), own.first_gpus
    if listed.has_gres_gpus and not listed.gres_gpus:  # they can be seen, but are another job's
        hardware, gpus, first_gpus = own.hardware_with(0) | {"gpu": "", "driver": ""}, (), []
    return replace(
        listed,
        hardware=hardware,
        gpus=gpus,
        first_gpus=first_gpus,
        libraries=own.libraries,
        boot=own.boot,
        machine=own.machine,
        identity=own.identity,
        installed_cores=own.installed_cores,
    )
