"""Where a run's ranks meet between intervals of steps. train/pacing/channel.py is the other end."""

import hmac
import json
import os
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from trainmark.launch.events import Events
from trainmark.launch.node_context import NodeContext
from trainmark.launch.pairing.turns import Turns
from trainmark.launch.process import Launch
from trainmark.launch.profiled_steps import ProfiledSteps
from trainmark.messages.launch import RunMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.files import run_dir
from trainmark.schema.launchers import launcher_of
from trainmark.schema.log_lines import AFTERWARDS, OWN_LOOP
from trainmark.train.pacing.report import Report

if TYPE_CHECKING:
    from trainmark.launch.pairing.timed_loop import TimedLoop

_LONGEST_GREETING = 1024
_TIMEOUT_SECONDS = 600


@dataclass(eq=False, repr=False)
class _Rank:
    connection: socket.socket
    unread: bytes = b""
    # What it has said since it was last answered.
    report: dict[str, Any] | None = None
    progress: float | None = None
    has_left: bool = False
    # Its batches have run out, and it has not begun the next epoch.
    is_between_epochs: bool = False
    is_within_epoch: bool = False


class Coordinator:
    """Waits for all ranks, and then tells them what to do next.

    A command calls it through its clock. Built-in training calls it only to take turns.
    """

    def __init__(self, context: NodeContext, launch: Launch, turns: Turns | None) -> None:
        self._settings = context.spec.timed_settings
        self._turns, self._steers_loop = turns, bool(launch.command)
        self._launched_at = time.monotonic()
        self._profiled = (
            ProfiledSteps(run_dir(context.spec.cell, context.repeat)) if context.spec.why else None
        )
        # Once a command has called its clock.
        self.loop: TimedLoop | None = None
        # How many ranks will call. With 0, the first of them tells.
        self._expected = len(launch.processes)
        if self._steers_loop:
            self._expected = context.settings.workers if launcher_of(context.settings).has_ranks else 0
        self._listener = socket.create_server((context.address, 0), backlog=socket.SOMAXCONN)
        self._token = os.urandom(16).hex()
        self.address = f"{context.address} {self._listener.getsockname()[1]} {self._token}"
        self._ranks: list[_Rank] = []
        self._problem: Diagnostic | None = None
        self.last_heard = 0.0
        # What the ranks have told besides their steps.
        self.refusal: dict[str, Any] | None = None
        self.asks_to_be_killed = False
        self._seconds_afterwards = 0.0

    @property
    def waited(self) -> float:
        """The seconds for which the run was stopped."""
        return self._turns.waited if self._turns else 0.0

    def problem(self, has_ended: bool) -> Diagnostic | None:
        """Return why the ranks cannot be timed together. `has_ended` says that a process has exited."""
        if self.refusal:
            return None
        if 0 < len(self._ranks) < self._expected and (
            has_ended or time.monotonic() - self.last_heard > _TIMEOUT_SECONDS
        ):
            return RunMessage.TOO_FEW_TIMED_RANKS(ranks=len(self._ranks), expected=self._expected)
        return self._problem

    def watch(self, events: Events) -> None:
        def accept() -> None:
            rank = _Rank(self._listener.accept()[0])
            rank.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            events.watch(rank.connection.fileno(), partial(self._read, rank, events))

        events.watch(self._listener.fileno(), accept)

    def end_turns(self) -> None:
        """Stop taking turns, so that a run that is being ended waits for no partner."""
        self._turns = None

    def close(self) -> None:
        self._listener.close()

    def summary(self) -> list[str]:
        """Return the timed loop's lines for the log, once the run's processes have ended."""
        self._add_reports()
        afterwards = OWN_LOOP[AFTERWARDS](seconds=self._seconds_afterwards)
        return [*self.loop.summary(), afterwards] if self.loop else []

    def _read(self, rank: _Rank, events: Events) -> None:
        chunk = b""
        with suppress(OSError):
            chunk = rank.connection.recv(2**20)
        *lines, rank.unread = (rank.unread + chunk).split(b"\n")
        if rank not in self._ranks and lines and self._has_token(lines[0]):
            self._admit(rank, json.loads(lines.pop(0))["ranks"])
        is_stranger = rank not in self._ranks and (lines or len(rank.unread) > _LONGEST_GREETING)
        if is_stranger or not chunk:
            events.forget(rank.connection.fileno())
            rank.connection.close()
            rank.has_left, lines = True, []
        for message in map(json.loads, lines):
            self._take(rank, message)
        if len(self._ranks) == self._expected:
            self._answer_if_ready()

    def _take(self, rank: _Rank, message: dict[str, Any]) -> None:
        self.last_heard = time.monotonic()
        if "progress" in message:
            rank.progress, rank.is_within_epoch = message["progress"], not message["is_new_epoch"]
        rank.report = rank.report or message.get("report")
        rank.is_between_epochs = message.get("is_epoch_over", False)
        self.refusal = self.refusal or message.get("refusal")
        self.asks_to_be_killed |= "ends_program" in message
        self._seconds_afterwards = max(self._seconds_afterwards, message.get("seconds_afterwards", 0))

    def _has_token(self, greeting: bytes) -> bool:
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            return hmac.compare_digest(json.loads(greeting)["token"], self._token)
        return False

    def _answer_if_ready(self) -> None:
        busy = [rank for rank in self._ranks if not rank.has_left and rank.progress is None]
        if not busy:
            self._answer()
        elif any(rank.is_between_epochs for rank in busy):
            # It may wait in a collective for those with more batches, as under PyTorch's `join`.
            for rank in self._ranks:
                if rank.progress is not None and rank.is_within_epoch:
                    _send(rank, {"steps": 1})  # untimed, since only a rank's first report counts

    def _admit(self, rank: _Rank, ranks: int) -> None:
        if not self.loop and self._steers_loop:
            # Other commands need not wait for this import.
            from trainmark.launch.pairing.timed_loop import TimedLoop

            self.loop = TimedLoop(
                self._settings,
                self._launched_at,
                self._wait_for_turn if self._turns else None,
                self._profiled,
            )
        self._ranks.append(rank)
        self.last_heard = time.monotonic()
        self._expected = self._expected or ranks or self._settings.nodes
        if len(self._ranks) > self._expected:
            self._problem = RunMessage.TOO_MANY_TIMED_RANKS(ranks=len(self._ranks), expected=self._expected)
        # Under `trainmark time`, nobody has said how many workers there are.
        elif (
            self.loop
            and not self._settings.shell_folder
            and (workers := self._settings.workers) % self._expected
        ):
            self._problem = RunMessage.RANKS_ARE_NOT_WORKERS(ranks=self._expected, workers=workers)

    def _answer(self) -> None:
        if not (asking := [rank for rank in self._ranks if not rank.has_left]):
            return
        self._add_reports()
        answer: dict[str, Any]
        if not self.loop:
            answer = {"seconds": self._wait_for_turn(asking[0].progress or 0) or _TIMEOUT_SECONDS}
        elif len(asking) < len(self._ranks):  # its batches have run out, and so the others' timed part ends
            answer = {}
        else:
            answer = self.loop.next_order()
        for rank in asking:
            _send(rank, answer)

    def _add_reports(self) -> None:
        """Count the last interval, but only if every rank has reported it."""
        reports = [rank.report for rank in self._ranks if rank.report]
        if self.loop and reports and len(reports) == self._expected:
            self.loop.add([Report.from_json(each) for each in reports])
        for rank in self._ranks:
            rank.report = None

    def _wait_for_turn(self, progress: float) -> float | None:
        """Wait for the next turn, and return its length in seconds, or None without partners."""
        seconds = self._turns.wait(progress) if self._turns else None
        self.last_heard = time.monotonic()
        return seconds


def _send(rank: _Rank, answer: dict[str, Any]) -> None:
    rank.progress = None
    with suppress(OSError):
        rank.connection.sendall(json.dumps(answer).encode() + b"\n")
