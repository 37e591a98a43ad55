"""Which workflows run in this folder, so that their cells are left alone and a dead one's lock is cleared."""

import atexit
import json
import os
import shutil
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from trainmark.launch.remote import srun
from trainmark.messages.errors import UserError
from trainmark.schema import files
from trainmark.schema.plan import Plan
from trainmark.system.file_contents import write_atomically

_LOCKS = Path(".snakemake/locks")
_OWNERS = files.SCRATCH / "owners"


def announce(plan: Plan) -> None:
    """Note this process and its cells, before Snakemake takes the lock, so that each lock has an owner."""
    me = {"host": socket.gethostname(), "pid": os.getpid(), "started": psutil.Process().create_time()}
    me |= {"job": os.environ.get("SLURM_JOB_ID", ""), "restarts": _restarts()}
    note = (_OWNERS / f"{me['host']}-{me['pid']}").absolute()
    cells = [planned.id for planned in plan.cells + plan.conformance]
    cells += [probe for planned in plan.cells if planned.search for probe in planned.search.probes]
    cells += [planned.fastest.trial_cell for planned in plan.cells if planned.fastest]
    write_atomically(note, json.dumps(me | {"cells": cells}))
    atexit.register(note.unlink, missing_ok=True)


def cells_in_use() -> set[str]:
    """Return the cells of the workflows that run in this folder. In doubt, one counts as alive."""
    cells = set()
    for path in _OWNERS.glob("[!.]*"):
        with suppress(FileNotFoundError, ValueError):
            owner = json.loads(path.read_text())
            if not _is_gone(owner):
                cells.update(owner.get("cells", []))
    return cells


def clear_dead_lock() -> None:
    """Remove Snakemake's lock if every workflow that could hold it is known to be gone."""
    if not any(_LOCKS.glob("*")):
        return
    try:
        notes = {path: json.loads(path.read_text()) for path in _OWNERS.glob("[!.]*")}
    except ValueError:
        raise UserError(
            "this folder is locked, by whom is unknown. If it is gone, pass --unlock once."
        ) from None
    if not notes:
        return
    for owner in (owner for owner in notes.values() if not _is_gone(owner)):
        if owner["host"] != socket.gethostname():
            if job := owner.get("job"):
                raise UserError(
                    f"a workflow in Slurm job {job}, on {owner['host']}, has locked this folder. "
                    "Wait for it, or end that job. If only the workflow is gone, pass --unlock once."
                )
            raise UserError(
                f"a workflow on {owner['host']} has locked this folder. If it is gone, pass --unlock once."
            )
        raise UserError(
            f"another workflow (process {owner['pid']}) runs in this folder. Wait for it, or stop it."
        )
    shutil.rmtree(_LOCKS)
    for path in notes:
        path.unlink(missing_ok=True)


def clear_lock_of_ended_job() -> None:
    """Do as `clear_dead_lock` for plain `snakemake`, which has its own words for a lock that is held."""
    with suppress(UserError):
        clear_dead_lock()


def forget_owners() -> None:
    shutil.rmtree(_OWNERS, ignore_errors=True)


def _is_gone(owner: dict[str, Any]) -> bool:
    if owner["host"] == socket.gethostname():
        return not _is_alive(owner["pid"], owner["started"])
    if not (job := owner.get("job")):
        return False
    if job == os.environ.get("SLURM_JOB_ID"):  # a job that Slurm requeues keeps its number
        return bool(owner["restarts"] != _restarts())
    state = srun.job_state(job)
    return bool(state and state.end)


def _restarts() -> str:
    return os.environ.get("SLURM_RESTART_COUNT", "")


def _is_alive(pid: int, started: float) -> bool:
    try:
        process = psutil.Process(pid)
        # The clock's idea of the boot time wobbles by a second or so.
        return abs(process.create_time() - started) < 5 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
