"""Starts a run's processes, and watches them until all have ended or one must."""

import math
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

from trainmark.launch.memory import MemoryPeak
from trainmark.launch.output import OutputLog
from trainmark.launch.process import Launch, Process
from trainmark.system import machine, process_tree, secrets


@dataclass(frozen=True)
class Limits:
    timeout: float | None = None
    stall_timeout: float | None = None
    log_bytes: float = math.inf


@dataclass
class Outcome:
    """The first thing that ended the run. All empty if every process exited with 0."""

    exit_code: int | None = None
    failed_process: str = ""
    signal_name: str = ""
    limit_hit: str = ""
    flooded: bool = False
    wall_time: float = 0.0


def supervise(
    launch: Launch,
    file: BinaryIO,
    limits: Limits,
    stop: process_tree.StopRequest,
    memory: MemoryPeak,
    sample_gpus: Callable[[], None] = lambda: None,
) -> Outcome:
    outcome = Outcome()
    with selectors.DefaultSelector() as selector:
        log = OutputLog(file, selector)
        _wake_on_signals(selector)
        started = time.monotonic()
        # The Popen objects must stay alive: a collected one would reap its process behind our back.
        children = [(_start(process, log), process) for process in launch.processes]
        running = {child.pid: process for child, process in children}
        launch.after_start()
        while outcome.exit_code is None and not (outcome.signal_name or outcome.limit_hit):
            memory.sample()
            sample_gpus()
            log.copy(wait=memory.interval)
            _collect_exits(running, outcome)
            if outcome.exit_code is None and launch.is_over():
                outcome.exit_code = 0
            outcome.wall_time = time.monotonic() - started
            # Also after status 0: a program that got the signal too may have stopped early and politely.
            outcome.signal_name = stop.signal_name
            if outcome.exit_code is None:
                _check_limits(limits, log, outcome)
        process_tree.end_descendants(
            meanwhile=lambda: time.sleep(0.01) if outcome.flooded else log.copy(wait=0.01)
        )
        log.finish()
    return outcome


def _check_limits(limits: Limits, log: OutputLog, outcome: Outcome) -> None:
    if limits.timeout and outcome.wall_time > limits.timeout:
        outcome.limit_hit = f"still running after {limits.timeout:g} s. Raise timeout if it needs longer"
    elif limits.stall_timeout and log.silence() > limits.stall_timeout:
        outcome.limit_hit = f"no output for {limits.stall_timeout:g} s. Raise stall_timeout if that is normal"
    elif log.written > limits.log_bytes:
        outcome.limit_hit = (
            f"it printed over {limits.log_bytes / 2**20:,.0f} MiB. Make it print less, or raise log_limit"
        )
        outcome.flooded = True


def _start(process: Process, log: OutputLog) -> subprocess.Popen[bytes]:
    supervisor = os.getpid()

    def before_exec() -> None:
        process_tree.die_with(supervisor, signal.SIGKILL)
        if machine.CAN_PIN:
            os.sched_setaffinity(0, process.cores)

    with log.pipe(prefix=process.name and f"[{process.name}]: ") as output:
        return subprocess.Popen(
            process.arguments,
            env=os.environ | secrets.reveal(process.env),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            close_fds=False,  # srun and mpirun hand their ranks a connection
            start_new_session=True,
            preexec_fn=before_exec,
        )


def _collect_exits(running: dict[int, Process], outcome: Outcome) -> None:
    for pid, code in process_tree.reap().items():
        if pid in running:
            name = running.pop(pid).name
            if outcome.exit_code is None and (code != 0 or all(other.serves for other in running.values())):
                outcome.exit_code = code
                outcome.failed_process = name if code else ""


def _wake_on_signals(selector: selectors.BaseSelector) -> None:
    """An exit ends the wait at once, which keeps wall_time exact."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    selector.register(reader, selectors.EVENT_READ)
