"""The one runner: starts a run from its spec.json, and records how it ended."""

import math
import os
import platform
import socket
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from trainmark import __version__
from trainmark.launch import endings, tuning
from trainmark.launch.machine_lock import exclusive, machine_lock
from trainmark.launch.network.private_network import enter_private_network
from trainmark.launch.node import NodeReport
from trainmark.launch.pairing.turns import Seat
from trainmark.launch.private_log import create_log, settle_log_mode
from trainmark.launch.provenance import Provenance
from trainmark.launch.starters import local, starter_for
from trainmark.launch.supervisor import Limits
from trainmark.messages.errors import UserError
from trainmark.provenance import notes
from trainmark.schema.files import log_path, spec_path
from trainmark.schema.run import DISTURBED, Run, is_settled, now
from trainmark.schema.spec import Spec
from trainmark.store import Store
from trainmark.system import machine
from trainmark.system.processes.process_tree import StopRequest, end_descendants
from trainmark.system.secrets import secret_env
from trainmark.system.secrets.cell_secrets import secrets_of
from trainmark.system.secrets.masking import Masker
from trainmark.system.terminal import exit_on_user_error, to_log_and_terminal

# Stands in run.json while the run lasts, and so is what remains after a power cut.
_UNFINISHED = "the run has not finished: it is still going, or its runner was killed. Run again to resume"
# The exit status of a run whose bad ending may be its partners' fault.
TRY_ALONE = 75
# The exit status of a run that other programs have disturbed, and how often a job starts such a run.
TRY_AGAIN, TRIES = 76, 3
# After a longer stop, a framework's own time limits may have passed.
_HARMLESS_WAIT_SECONDS = 30
_STORE = Store()
_LATE_SIGNAL_SECONDS = 1.0
_KEPT_OF_A_FLOOD = 2**20
_OVER_NODES: dict[str, Callable[[list[float]], float]] = {
    "cpu_memory_peak": math.fsum,
    "gpu_memory_peak": max,
    "gpu_utilization": lambda values: math.fsum(values) / len(values),
    "energy": math.fsum,
    "other_load": max,
    "steal": max,
}


def run_once(cell: str, repeat: int, invocation: str, stop: StopRequest, seat: Seat | None = None) -> int:
    """Returns 0 if the run is a result to keep."""
    with exit_on_user_error(to_log_and_terminal):
        spec = _STORE.read_spec(cell)
        # On a cluster, the scheduler hands out the turns.
        lock = nullcontext() if spec.settings.cluster else machine_lock(stop)
        with lock, exclusive(spec_path(cell).with_name(f".r{repeat}.lock")):
            # Another workflow may have finished this run since ours was planned.
            if is_settled(_STORE.read_run(cell, repeat), spec):
                return 0
            if stop.signal_name:
                return 1
            _STORE.set_attempt_aside(cell, repeat)
            run = _measure(spec, repeat, invocation, stop, seat)
            settle_log_mode(log_path(cell, repeat))
            excuse = _blame_on_partners(run, spec, seat) if seat else ""
            if excuse:
                run = replace(
                    run, status="interrupted", reason=f"{excuse}, and runs again alone", unpaired=excuse
                )
            _STORE.write_run(cell, repeat, replace(run, ended=now()))
        ending = (
            f"finished in {run.wall_time:.1f} s"
            if run.status == "ok"
            else f"{run.status}: {Masker(secret_env.known() | secrets_of(spec.settings)).text(run.reason)}"
        )
        to_log_and_terminal(f"{log_path(cell, repeat)}: {ending}", ends_a_run=True)
    if run.status == DISTURBED:
        return TRY_AGAIN
    return TRY_ALONE if excuse else 0 if is_settled(run, spec) else 1


def _disturbance(run: Run, spec: Spec) -> str:
    """Empty, unless other programs have taken so much from the run that its numbers say little."""
    if spec.other_load >= 1:
        return ""
    remedy = "Stop them, and run again; or accept that with: other_load: 100%"
    if (run.other_load or 0) > 100 * spec.other_load:
        return f"it waited behind other programs for {run.other_load:.0f}% of its time. {remedy}"
    return f"other programs used {', '.join(run.shared_gpus)}. {remedy}" if run.shared_gpus else ""


def _blame_on_partners(run: Run, spec: Spec, seat: Seat) -> str:
    """Empty, unless the run might have ended well without them."""
    if run.status == "oom" and seat.has_company:
        return "it ran out of memory beside its partners"
    if run.status == "failed" and seat.has_company and spec.settings.on_gpu:
        return "it failed on a GPU that its partners held too"
    if run.status == "failed" and seat.longest_wait > _HARMLESS_WAIT_SECONDS:
        return f"it failed after it had waited {seat.longest_wait:.0f} s for its turn"
    return ""


def _measure(spec: Spec, repeat: int, invocation: str, stop: StopRequest, seat: Seat | None) -> Run:
    run = Run(
        "interrupted",
        _UNFINISHED,
        started=now(),
        invocation=invocation,
        job_id=next((os.environ[n] for n in machine.JOB_ID_VARIABLES if n in os.environ), ""),
        hosts=[socket.gethostname()],
        software={"trainmark": __version__, "system": platform.platform(), **spec.software},
        inherited_env=machine.inherited_env(),
        tuning=tuning.in_effect(spec.training) if spec.training else {},
        limits=spec.limits,
        session=seat.session if seat else "",
        unpaired=seat.unpaired if seat else "",
    )
    _STORE.write_run(spec.cell, repeat, run)
    log = log_path(spec.cell, repeat)
    try:
        create_log(log)
        provenance = Provenance(spec)
        enter_private_network(spec)
        ended, reports = _concluded(run, spec, repeat, stop, seat)
        return provenance.completed(ended, repeat, notes.joined(each.notes for each in reports))
    except (UserError, OSError) as error:
        end_descendants()
        if log.exists():
            _shorten(log)  # on a full disk, this makes room for the record
        remedy = ". Check the path, its permissions and the free space" if isinstance(error, OSError) else ""
        # Not `failed`, which `expect` could turn into a stored result.
        return replace(run, reason=f"could not run: {error}{remedy}")


def _concluded(
    run: Run, spec: Spec, repeat: int, stop: StopRequest, seat: Seat | None
) -> tuple[Run, list[NodeReport]]:
    log, run = log_path(spec.cell, repeat), replace(run)
    with log.open("ab") as file:
        limits = Limits(spec.timeout, spec.stall_timeout, spec.log_limit)
        start = partial(local.start, seat=seat) if seat else starter_for(spec)
        outcome, reports = start(spec, repeat, file, limits, stop)
    run.turns = seat.turns if seat else 0
    if spec.settings.cluster:  # a scheduler signals the program first, and the runner a moment later
        time.sleep(_LATE_SIGNAL_SECONDS)
        outcome.signal_name = outcome.signal_name or stop.signal_name
    was_killed = any(each.killed_for_memory for each in reports)
    run.status, run.reason = endings.classify(outcome, log, was_killed, "oom" not in spec.expect)
    run.exit_code, run.wall_time = outcome.exit_code, outcome.wall_time
    if outcome.flooded:
        _shorten(log)
    run = _with_reports(run, reports) if reports else run
    if run.status == "ok" and (reason := _disturbance(run, spec)):
        run.status, run.reason = DISTURBED, reason
    return run, reports


def _with_reports(run: Run, reports: list[NodeReport]) -> Run:
    run.command, run.hosts = reports[0].command, list(dict.fromkeys(report.host for report in reports))
    run.start, run.import_time, run.timed = reports[0].start, reports[0].import_time, reports[0].timed
    if run.start == "fork":
        run.tuning = run.tuning | {"warm_start": "forked from a parent that had imported the framework"}
    run.processes = [process for report in reports for process in report.processes]
    run.oversubscribed = any(report.oversubscribed for report in reports)
    run.shared_gpus = [f"{gpu} on {report.host}" for report in reports for gpu in report.shared_gpus]
    run.hardware = dict(reports[0].hardware)
    for part in ("cpu", "gpu", "driver"):
        run.hardware[part] = " and ".join(sorted({report.hardware[part] for report in reports}))
    for name, join in _OVER_NODES.items():
        values = [value for report in reports if (value := report.figures.get(name)) is not None]
        setattr(run, name, join(values) if len(values) == len(reports) else None)
    if run.shared_gpus:  # the driver speaks of whole GPUs
        run.gpu_memory_peak = run.gpu_utilization = run.energy = None
    return run


def _shorten(log: Path) -> None:
    os.truncate(log, min(log.stat().st_size, _KEPT_OF_A_FLOOD))
