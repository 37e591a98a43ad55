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
from trainmark.system.processes import process_tree

_SIGN_OF_LIFE_SECONDS = 10


class Limits(NamedTuple):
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
    # Of `trainmark.timed`.
    misuse: str = ""
    wall_time: float = 0.0


def supervise(
    launch: Launch,
    file: BinaryIO,
    limits: Limits,
    stop: process_tree.StopRequest,
    memory: MemoryPeak,
    sample_others: Callable[[], None] = lambda: None,
    spawner: Spawner | None = None,
    coordinator: Coordinator | None = None,
) -> Outcome:
    outcome, spawner, running = Outcome(), spawner or ExecSpawner(), list(launch.processes)
    with closing(Events()) as events:
        log, started = OutputLog(file, events), time.monotonic()
        for process in running:
            with log.pipe(process.name and f"[{process.name}]: ", process.relays_ranks) as output:
                spawner.start(process, output, events)
        launch.after_start()
        if coordinator:
            coordinator.watch(events)
        while outcome.exit_code is None and not (outcome.signal_name or outcome.limit_hit or outcome.misuse):
            memory.sample()
            sample_others()
            events.handle(wait=memory.interval)
            _collect_exits(spawner, running, outcome)
            if outcome.exit_code is None and launch.is_over():
                outcome.exit_code = 0
            outcome.wall_time = time.monotonic() - started
            if coordinator:
                outcome.wall_time -= coordinator.waited
                _heed(coordinator, log, outcome, has_ended=len(running) < len(launch.processes))
            # Also after status 0: a program that got the signal too may have stopped early and politely.
            outcome.signal_name = stop.signal_name
            if outcome.exit_code is None:
                _check_limits(limits, log, outcome)
        if coordinator:
            coordinator.end_turns()
        process_tree.end_descendants(
            meanwhile=lambda: time.sleep(0.01) if outcome.flooded else events.handle(wait=0.01)
        )
        while events.handle(wait=0):
            pass
        for line in coordinator.summary() if coordinator else ():
            log.say(line)
    return outcome


def _heed(coordinator: Coordinator, log: OutputLog, outcome: Outcome, has_ended: bool) -> None:
    if not outcome.exit_code:  # a crash says more
        outcome.misuse = coordinator.problem(has_ended)
    if coordinator.last_heard - log.last_output > _SIGN_OF_LIFE_SECONDS and log.is_at_line_start:
        log.say("trainmark: its steps go on")  # for whoever watches a run of several parts
    log.last_heard = coordinator.last_heard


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


def _collect_exits(spawner: Spawner, running: list[Process], outcome: Outcome) -> None:
    for process, code in spawner.exits():
        running.remove(process)
        if outcome.exit_code is None and (code != 0 or all(other.serves for other in running)):
            outcome.exit_code = code
            outcome.failed_process = process.name if code else ""
