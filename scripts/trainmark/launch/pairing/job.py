"""Runs cells in turns. Each has a runner of its own, and only one of them is awake at any moment."""

import json
import os
import random
import signal
import socket
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from trainmark.launch.host_locks import locks_of_run
from trainmark.launch.pairing.turn_order import turn_order
from trainmark.launch.pairing.turns import Turns
from trainmark.launch.runner import TRY_AGAIN, TRY_ALONE, run_once
from trainmark.launch.spawners import PARENTS, can_fork
from trainmark.launch.spawners.parents import warm_parents
from trainmark.messages.launch import PairingMessage
from trainmark.schema.job import Member
from trainmark.store import Store
from trainmark.system import machine
from trainmark.system.processes.process_tree import StopRequest, run_guarded
from trainmark.system.terminal import exit_on_user_error, to_log_and_terminal

# Each turn begins with cold caches, and a GPU needs a moment to raise its clocks.
_TURN_SECONDS = {"cpu": 0.2, "gpu": 0.5}


@dataclass(eq=False)
class _Runner:
    member: Member
    pid: int
    connection: socket.socket


def run_paired(members: list[Member], invocation: str, stop: StopRequest) -> int:
    """Run the members in turns. Return 0 if each is a result to keep, or only serves as a partner."""
    with exit_on_user_error(to_log_and_terminal), ExitStack() as held:
        specs = [Store(Path(member.folder)).read_spec(member.cell) for member in members]
        held.enter_context(locks_of_run(specs[0], stop))
        if any(map(can_fork, specs)) and (specs[0].settings.cluster or PARENTS not in os.environ):
            held.enter_context(warm_parents())
        session = _Session(invocation, stop)
        session.run(members, max(_TURN_SECONDS[spec.settings.device] for spec in specs))
    statuses = [session.statuses.get(member, 1) for member in members if not member.is_partner]
    return TRY_AGAIN if TRY_AGAIN in statuses and not stop.signal_name else int(any(statuses))


class _Session:
    def __init__(self, invocation: str, stop: StopRequest) -> None:
        self._invocation, self._stop = invocation, stop
        self._name = os.urandom(6).hex()
        self._alive: list[_Runner] = []
        # The progress of each runner that waits for a turn.
        self._progress: dict[_Runner, float] = {}
        # Those to run by themselves afterwards, each with the reason.
        self._alone: dict[Member, str] = {}
        self.statuses: dict[Member, int] = {}
        stop.on_signal = self._pass_signal_on

    def run(self, members: list[Member], turn_seconds: float) -> None:
        self._start_all(members)
        if len(self._progress) > 1:
            for runner in turn_order(self._progress):
                # Uneven, so that turns do not keep time with a rhythm of the steps.
                self._give_turn(runner, turn_seconds * random.uniform(0.6, 1.4))
        for runner in list(self._progress):
            self._give_turn(runner, None)
        for member, reason in list(self._alone.items()):
            if not member.is_partner and (waiting := self._start(member, reason)):
                self._give_turn(waiting, None)

    def _start_all(self, members: list[Member]) -> None:
        """Start one after the other, so that each has the machine for its start-up and warm-up."""
        largest = 0
        for member in members:
            available = machine.available_memory()
            if self._progress and available < largest:
                self._alone[member] = str(PairingMessage.PARTNERS_LEFT_NO_MEMORY())
            elif self._start(member):
                largest = max(largest, available - machine.available_memory())

    def _start(self, member: Member, unpaired: str = "") -> _Runner | None:
        """Start a runner. Return it once it waits for its first turn, or None once it has ended."""
        if self._stop.signal_name:
            return None
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)

        def run(stop: StopRequest) -> int:
            os.chdir(member.folder)
            os.environ.update(member.env)
            turns = Turns(theirs, stop, self._name, bool(self._progress), unpaired)
            return run_once(member.cell, member.repeat, self._invocation, stop, turns)

        if (pid := os.fork()) == 0:
            os._exit(run_guarded(run))
        theirs.close()
        self._alive.append(runner := _Runner(member, pid, ours))
        self._wait_for(runner)
        return runner if runner in self._progress else None

    def _give_turn(self, runner: _Runner, seconds: float | None) -> None:
        """Give a runner a turn. Without `seconds`, it runs to its end."""
        with suppress(OSError):
            runner.connection.send(json.dumps(seconds).encode())
        self._wait_for(runner)

    def _wait_for(self, runner: _Runner) -> None:
        with suppress(OSError):
            if message := runner.connection.recv(64):
                self._progress[runner] = json.loads(message)
                return
        self._progress.pop(runner, None)
        self._alive.remove(runner)
        status = self.statuses[runner.member] = os.waitstatus_to_exitcode(os.waitpid(runner.pid, 0)[1])
        if status == TRY_ALONE:
            member = runner.member
            run = Store(Path(member.folder)).read_run(member.cell, member.repeat)
            self._alone[member] = run.unpaired if run else ""

    def _pass_signal_on(self) -> None:
        for runner in self._alive:
            os.kill(runner.pid, signal.Signals[self._stop.signal_name])
