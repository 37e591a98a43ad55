"""Starts a run's processes, and watches them until all have ended or one must."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

from trainmark.launch.events import Events
from trainmark.launch.monitors.memory import MemoryPeak
from trainmark.launch.output import OutputLog
from trainmark.launch.pairing.coordinator import Coordinator
from trainmark.launch.process import Launch, Process
from trainmark.launch.spawners.exec import ExecSpawner
from trainmark.launch.spawners.interface import Spawner
from trainmark.messages.launch import RunMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.system.processes import process_tree

_HEARTBEAT_SECONDS = 10


class Limits(NamedTuple):
    timeout: float | None = None
    stall_timeout: float | None = None
    log_bytes: float = math.inf


@dataclass
class RunOutcome:
    """The first thing that ended a run: a process's exit, a signal to the runner, or a problem."""

    exit_code: int | None = None
    failed_process: str = ""
    signal_name: str = ""
    # Why the supervisor ended it: a limit, or a wrong use of `trainmark.timed`.
    problem: Diagnostic | None = None
    wall_time: float = 0.0

    @property
    def exceeded_log_limit(self) -> bool:
        return RunMessage.LOG_TOO_LARGE.matches(self.problem)


def supervise(
    launch: Launch,
    file: BinaryIO,
    limits: Limits,
    stop: process_tree.StopRequest,
    memory: MemoryPeak,
    sample_monitors: Callable[[], None] = lambda: None,
    spawner: Spawner | None = None,
    coordinator: Coordinator | None = None,
) -> RunOutcome:
    outcome, spawner, running = RunOutcome(), spawner or ExecSpawner(), list(launch.processes)
    with closing(Events()) as events:
        log, started = OutputLog(file, events), time.monotonic()
        for process in running:
            with log.pipe(process.name and f"[{process.name}]: ", process.relays_ranks) as output:
                spawner.start(process, output, events)
        launch.after_start()
        if coordinator:
            coordinator.watch(events)
        while outcome.exit_code is None and not (outcome.signal_name or outcome.problem):
            memory.sample()
            sample_monitors()
            events.handle(wait=memory.interval)
            if launch.asks_to_be_killed() or (coordinator and coordinator.asks_to_be_killed):
                process_tree.kill_descendants()
                outcome.exit_code = 0
            _collect_exits(launch, spawner, running, outcome)
            outcome.wall_time = time.monotonic() - started
            if coordinator:
                outcome.wall_time -= coordinator.waited
                _record_loop_problem(
                    coordinator, log, outcome, has_ended=len(running) < len(launch.processes)
                )
            # Also after status 0: a program that got the signal too may have stopped early and politely.
            outcome.signal_name = stop.signal_name
            if outcome.exit_code is None:
                outcome.problem = outcome.problem or _exceeded_limit(limits, log, outcome.wall_time)
        if coordinator:
            coordinator.end_turns()
        process_tree.end_descendants(
            meanwhile=lambda: time.sleep(0.01) if outcome.exceeded_log_limit else events.handle(wait=0.01)
        )
        while events.handle(wait=0):
            pass
        for line in coordinator.summary() if coordinator else ():
            log.write_line(line)
    return outcome


def _record_loop_problem(
    coordinator: Coordinator, log: OutputLog, outcome: RunOutcome, has_ended: bool
) -> None:
    if not outcome.exit_code:  # a crash says more
        outcome.problem = coordinator.problem(has_ended)
    if coordinator.last_heard - log.last_output > _HEARTBEAT_SECONDS and log.is_at_line_start:
        log.write_line("trainmark: its steps go on")  # for the stall timeout of a run on several nodes
    log.last_heard = coordinator.last_heard


def _exceeded_limit(limits: Limits, log: OutputLog, seconds: float) -> Diagnostic | None:
    if limits.timeout and seconds > limits.timeout:
        return RunMessage.TIMEOUT(seconds=limits.timeout, limit="timeout")
    if limits.stall_timeout and log.silent_seconds() > limits.stall_timeout:
        return RunMessage.STALLED(seconds=limits.stall_timeout, limit="stall_timeout")
    if log.written > limits.log_bytes:
        return RunMessage.LOG_TOO_LARGE(mebibytes=limits.log_bytes / 2**20, limit="log_limit")
    return None


def _collect_exits(launch: Launch, spawner: Spawner, running: list[Process], outcome: RunOutcome) -> None:
    for process, code in spawner.exits():
        running.remove(process)
        if outcome.exit_code is None and (code != 0 or all(other.is_server for other in running)):
            outcome.exit_code = code
            outcome.failed_process = process.name if code else ""
    if outcome.exit_code is None and launch.is_over():
        outcome.exit_code = 0
