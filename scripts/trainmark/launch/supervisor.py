"""Starts a run's processes, and watches them until all have ended or one must."""

import os
import selectors
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from trainmark.common import machine
from trainmark.launch import tree
from trainmark.launch.launchers import Launch, Process
from trainmark.launch.memory import MemoryPeak
from trainmark.launch.output import OutputLog


@dataclass
class Outcome:
    """The first thing that ended the run. All empty if every process exited with 0."""

    exit_code: int | None = None
    failed_rank: int | None = None
    signal_name: str = ""
    limit_hit: str = ""
    wall_time: float = 0.0
    memory_peak: float = 0.0


def supervise(
    launch: Launch, log_path: Path, timeout: float | None, stall_timeout: float | None, stop: tree.StopRequest
) -> Outcome:
    outcome, memory = Outcome(), MemoryPeak()
    with log_path.open("ab") as file, selectors.DefaultSelector() as selector:
        log = OutputLog(file, selector)
        _wake_on_signals(selector)
        started = time.monotonic()
        # The Popen objects must stay alive: a collected one would reap its process behind our back.
        children = [(_start(process, log), process.rank) for process in launch.processes]
        running = {child.pid: rank for child, rank in children}
        launch.after_start()
        while outcome.exit_code is None and not (outcome.signal_name or outcome.limit_hit):
            log.copy(wait=memory.interval)
            _collect_exits(running, outcome)
            outcome.wall_time = time.monotonic() - started
            if outcome.exit_code != 0:
                outcome.signal_name = stop.signal_name
            if outcome.exit_code is None:
                memory.sample()
                if timeout and outcome.wall_time > timeout:
                    outcome.limit_hit = f"still running after {timeout:g} s. Raise timeout if it needs longer"
                elif stall_timeout and log.silence() > stall_timeout:
                    outcome.limit_hit = (
                        f"no output for {stall_timeout:g} s. Raise stall_timeout if that is normal"
                    )
        tree.end_descendants(meanwhile=lambda: log.copy(wait=0.01))
        log.finish()
    outcome.memory_peak = memory.mebibytes()
    return outcome


def _start(process: Process, log: OutputLog) -> subprocess.Popen[bytes]:
    supervisor = os.getpid()

    def before_exec() -> None:
        tree.die_with(supervisor, signal.SIGKILL)
        if machine.CAN_PIN:
            os.sched_setaffinity(0, process.cores)

    with log.pipe(prefix="" if process.rank is None else f"[rank{process.rank}]: ") as output:
        return subprocess.Popen(
            process.arguments,
            env=os.environ | process.env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=before_exec,
        )


def _collect_exits(running: dict[int, int | None], outcome: Outcome) -> None:
    for pid, code in tree.reap().items():
        if pid in running:
            rank = running.pop(pid)
            if outcome.exit_code is None and (code != 0 or not running):
                outcome.exit_code = code
                outcome.failed_rank = rank if code else None


def _wake_on_signals(selector: selectors.BaseSelector) -> None:
    """An exit ends the wait at once, which keeps wall_time exact."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    selector.register(reader, selectors.EVENT_READ)
