"""The one runner: starts a run from its spec.json, and records how it ended."""

import math
import os
import platform
import socket
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from trainmark import __version__
from trainmark.launch import exit_status, tuning
from trainmark.launch.host_locks import locks_of_run
from trainmark.launch.kept_files import KeptFiles
from trainmark.launch.machine_lock import file_lock
from trainmark.launch.network.private_network import enter_private_network
from trainmark.launch.node import NodeReport
from trainmark.launch.pairing.turns import Turns
from trainmark.launch.private_log import create_log, settle_log_mode
from trainmark.launch.provenance import Provenance
from trainmark.launch.remote import srun
from trainmark.launch.starters import start_run
from trainmark.messages.errors import UserError
from trainmark.messages.launch import PairingMessage, RunMessage
from trainmark.messages.loop import REFUSALS_OF_HOOKS
from trainmark.messages.pool import PoolMessage
from trainmark.provenance import notes
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.files import log_path, spec_path
from trainmark.schema.pool import Reach, joined_hardware, lease_of
from trainmark.schema.run import CLOCK_METHOD, Run, is_settled, now
from trainmark.schema.spec import Spec
from trainmark.schema.status import Status
from trainmark.store import Store
from trainmark.store.log_tail import tail
from trainmark.system import machine
from trainmark.system.log_errors import found_port_in_use
from trainmark.system.processes.process_tree import StopRequest, end_descendants
from trainmark.system.secrets import secret_env
from trainmark.system.secrets.cell_secrets import secrets_of
from trainmark.system.secrets.masking import Masker
from trainmark.system.terminal import exit_on_user_error, to_log_and_terminal

# The exit status of a run whose failure may be its partners' fault.
TRY_ALONE = 75
# The exit status of a run that was disturbed, as by other programs.
TRY_AGAIN = 76
# The exit status of a command that needs the processor, and so must not share its machine with other hosts.
TRY_WITH_WHOLE_MACHINE = 77
# After a longer stop, a framework's own time limits may have passed.
_HARMLESS_WAIT_SECONDS = 30
_SEARCHED_LINES = 200
_STORE = Store()
_LATE_SIGNAL_SECONDS = 1.0
_SIGNAL_IN_ONE_STEP_SECONDS = 0.05
# By these a command is known to need the processor: its wait in percent, or the work of a very short one.
_LOAD_OF_A_NEIGHBOUR, _BUSY_SECONDS = 5, 0.2
_TRUNCATED_LOG_BYTES = 2**20
_COMBINE_NODES: dict[str, Callable[[list[float]], float]] = {
    "cpu_memory_peak": math.fsum,
    "gpu_memory_peak": max,
    "gpu_utilization": lambda values: math.fsum(values) / len(values),
    "energy": math.fsum,
    "other_load": max,
    "steal": max,
}


def run_once(cell: str, repeat: int, invocation: str, stop: StopRequest, turns: Turns | None = None) -> int:
    """Measure one repeat of a cell, and return 0 if the run is a result to keep."""
    with exit_on_user_error(to_log_and_terminal):
        spec = _STORE.read_spec(cell)
        with locks_of_run(spec, stop), file_lock(spec_path(cell).with_name(f".r{repeat}.lock")):
            # Another workflow may have finished this run since ours was planned.
            if is_settled(_STORE.read_run(cell, repeat), spec):
                return 0
            if stop.signal_name:
                return 1
            _STORE.set_attempt_aside(cell, repeat)
            run = _measure(spec, repeat, invocation, stop, turns)
            settle_log_mode(log_path(cell, repeat))
            if partners_fault := turns and _failure_due_to_pairing(run, spec, turns, log_path(cell, repeat)):
                run.unpaired = str(partners_fault)
                run = run.with_status(Status.INTERRUPTED, RunMessage.RETRIED_ALONE(cause=run.unpaired))
            _STORE.write_run(cell, repeat, replace(run, ended=now()))
        to_log_and_terminal(f"{log_path(cell, repeat)}: {_summary(run, spec)}", ends_a_run=True)
    if run.status is Status.INVALID:
        return TRY_WITH_WHOLE_MACHINE if PoolMessage.SHARED_ITS_MACHINE.matches(run.diagnostic) else TRY_AGAIN
    return TRY_ALONE if partners_fault else 0 if is_settled(run, spec) else 1


def _summary(run: Run, spec: Spec) -> str:
    if run.status is Status.OK:
        return f"finished in {run.wall_time:.1f} s"
    return f"{run.status}: {Masker(secret_env.known() | secrets_of(spec.settings)).text(run.reason)}"


def _disturbance(run: Run, spec: Spec) -> Diagnostic | None:
    """Return how other programs or a GPU's health have made the run's numbers say little, if they have."""
    if run.corrupted_gpus:
        return RunMessage.GPUS_CORRUPTED(gpus=run.corrupted_gpus)
    if spec.other_load >= 1:
        return None
    if run.throttled_gpus:
        return RunMessage.GPUS_THROTTLED(gpus=run.throttled_gpus)
    if (run.other_load or 0) > 100 * spec.other_load:
        return RunMessage.OTHER_LOAD(percent=run.other_load)
    return RunMessage.GPUS_SHARED(gpus=run.shared_gpus) if run.shared_gpus else None


def _failure_due_to_pairing(run: Run, spec: Spec, turns: Turns, log: Path) -> Diagnostic | None:
    """Return how taking turns may have caused this failure, or None."""
    if run.status is Status.OOM and turns.has_partners:
        return PairingMessage.OOM_BESIDE_PARTNERS()
    if run.status is Status.FAILED and turns.has_partners and found_port_in_use(tail(log, _SEARCHED_LINES)):
        return PairingMessage.FAILED_ON_PARTNERS_PORT()
    if run.status is Status.FAILED and turns.has_partners and spec.settings.on_gpu:
        return PairingMessage.FAILED_ON_PARTNERS_GPU()
    if run.status is Status.FAILED and turns.longest_wait > _HARMLESS_WAIT_SECONDS:
        return PairingMessage.FAILED_AFTER_LONG_WAIT(seconds=turns.longest_wait)
    return None


def _measure(spec: Spec, repeat: int, invocation: str, stop: StopRequest, turns: Turns | None) -> Run:
    lease = lease_of(spec)
    # This stands in run.json while the run lasts, and so is what remains after a power cut.
    run = Run(
        Status.INTERRUPTED,
        diagnostic=RunMessage.UNFINISHED(),
        started=now(),
        invocation=invocation,
        job_id=next((os.environ[n] for n in machine.JOB_ID_VARIABLES if n in os.environ), ""),
        origin=lease.origin if lease else "",
        hosts=lease.hosts if lease else [socket.gethostname()],
        software={"trainmark": __version__, "system": platform.platform(), **spec.software},
        inherited_env=machine.inherited_env(),
        tuning=tuning.in_effect(spec.training) if spec.training else {},
        limits=spec.limits,
        session=turns.session if turns else "",
        clock_method=CLOCK_METHOD,
        unpaired=turns.unpaired if turns else "",
    )
    _STORE.write_run(spec.cell, repeat, run)
    log = log_path(spec.cell, repeat)
    try:
        create_log(log)
        provenance = Provenance(spec)
        if not (lease and lease.reach == Reach.SSH and not turns):  # the head must still reach the hosts
            enter_private_network(spec)
        files = KeptFiles(spec, repeat)
        ended, reports = _start_and_wait(run, spec, repeat, stop, turns)
        files.keep()
        return provenance.completed(ended, repeat, notes.joined(each.notes for each in reports))
    except (UserError, OSError) as error:
        end_descendants()
        if log.exists():
            _truncate(log)  # on a full disk, this makes room for the record
        # Not FAILED, which `expect` could turn into a stored result.
        if isinstance(error, OSError):
            return run.with_status(Status.INTERRUPTED, RunMessage.FILE_ERROR(error=str(error)))
        return run.with_status(Status.INTERRUPTED, RunMessage.COULD_NOT_RUN(error=str(error)))


def _start_and_wait(
    run: Run, spec: Spec, repeat: int, stop: StopRequest, turns: Turns | None
) -> tuple[Run, list[NodeReport]]:
    log = log_path(spec.cell, repeat)
    with log.open("ab") as file:
        outcome, reports = start_run(spec, repeat, file, stop, turns)
    end_of_job = _wait_for_the_scheduler(spec)
    if spec.settings.cluster:
        outcome.signal_name = outcome.signal_name or stop.signal_name
    was_killed = any(each.killed_for_memory for each in reports)
    run = run.with_status(*exit_status.classify(outcome, log, was_killed, Status.OOM not in spec.expect))
    run.turns = turns.count if turns else 0
    run.exit_code, run.wall_time = outcome.exit_code, outcome.wall_time
    if outcome.exceeded_log_limit:
        _truncate(log)
    run = _with_reports(run, reports) if reports else run
    if end_of_job:
        run = run.with_status(Status.INTERRUPTED, end_of_job)
    if run.status is Status.OK and _needs_the_whole_machine(run, spec, reports):
        run = run.with_status(Status.INVALID, PoolMessage.SHARED_ITS_MACHINE())
    if run.status is Status.OK and (disturbance := _disturbance(run, spec)):
        run = run.with_status(Status.INVALID, disturbance)
    return run, reports


def _wait_for_the_scheduler(spec: Spec) -> Diagnostic | None:
    """Wait for a signal that is on its way, and return why the allocation has ended, if it has.

    A scheduler signals the program first, which may stop early with status 0, and the runner a moment later.
    """
    if (lease := lease_of(spec)) is None:
        time.sleep(_LATE_SIGNAL_SECONDS if spec.settings.cluster else 0)
    elif lease.reach == Reach.SRUN:
        # Slurm marks a job as ended before it sends a signal, so its answer spares most of the wait.
        state = srun.job_state(os.environ["SLURM_JOB_ID"])
        time.sleep(_SIGNAL_IN_ONE_STEP_SECONDS if state else _LATE_SIGNAL_SECONDS)
        return state.end if state else None
    return None


def _needs_the_whole_machine(run: Run, spec: Spec, reports: list[NodeReport]) -> bool:
    """Tell whether a command that ran beside those of other hosts on one machine may have been slowed."""
    lease = lease_of(spec)
    if not (lease and lease.shares_machine and spec.settings.nodes == 1 and spec.other_load < 1):
        return False
    if run.other_load is None:
        return sum(report.cpu_seconds for report in reports) > _BUSY_SECONDS
    return run.other_load > _LOAD_OF_A_NEIGHBOUR


def _with_reports(run: Run, reports: list[NodeReport]) -> Run:
    run.command, run.hosts = reports[0].command, list(dict.fromkeys(report.host for report in reports))
    run.start, run.import_time, run.timed = reports[0].start, reports[0].import_time, reports[0].timed
    run.step_shapes = reports[0].step_shapes
    if refusal := reports[0].refusal:
        run.loop_problem = REFUSALS_OF_HOOKS[refusal["code"].lower()](**refusal["fields"])
    if run.start == "fork":
        run.tuning = run.tuning | {"warm_start": "forked from a parent that had imported the framework"}
    run.processes = [process for report in reports for process in report.processes]
    run.oversubscribed = any(report.oversubscribed for report in reports)
    run.shared_gpus = [f"{gpu} on {report.host}" for report in reports for gpu in report.shared_gpus]
    run.corrupted_gpus = [f"{gpu} on {report.host}" for report in reports for gpu in report.corrupted_gpus]
    run.throttled_gpus = [
        f"{gpu} on {report.host} by {cause}"
        for report in reports
        for gpu, cause in report.throttled_gpus.items()
    ]
    run.hardware = joined_hardware([report.hardware for report in reports])
    for name, join in _COMBINE_NODES.items():
        values = [value for report in reports if (value := report.figures.get(name)) is not None]
        setattr(run, name, join(values) if len(values) == len(reports) else None)
    if run.shared_gpus:  # the driver reports only on whole GPUs
        run.gpu_memory_peak = run.gpu_utilization = run.energy = None
    return run


def _truncate(log: Path) -> None:
    os.truncate(log, min(log.stat().st_size, _TRUNCATED_LOG_BYTES))
