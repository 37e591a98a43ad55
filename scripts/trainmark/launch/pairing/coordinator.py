"""Where a run's ranks meet between stretches of steps. train/channel.py is the other end."""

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
from trainmark.launch.node_context import Site
from trainmark.launch.pairing.turns import Seat
from trainmark.schema.settings import CommandSettings

if TYPE_CHECKING:
    from trainmark.launch.pairing.timed_loop import OwnLoop

_LONGEST_GREETING = 1024
_PATIENCE_SECONDS = 600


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
    def __init__(self, site: Site, processes: int, seat: Seat | None) -> None:
        """Built-in training calls only to take turns, from each of its `processes`."""
        self._settings, self._seat, command = site.settings, seat, site.spec.command
        self._launched_at = time.monotonic()
        # Once a command has called `timed`.
        self.loop: OwnLoop | None = None
        has_a_rank_for_each = command and command.has_ranks
        self._expected = site.settings.workers if has_a_rank_for_each else 0 if command else processes
        self._listener = socket.create_server((site.address, 0), backlog=socket.SOMAXCONN)
        self._token = os.urandom(16).hex()
        self.address = f"{site.address} {self._listener.getsockname()[1]} {self._token}"
        self._ranks: list[_Rank] = []
        self._refusal = ""
        self.last_heard = 0.0

    @property
    def waited(self) -> float:
        """The seconds for which the run was stopped."""
        return self._seat.waited if self._seat else 0.0

    def problem(self, has_ended: bool) -> str:
        """Why the ranks cannot be timed together. `has_ended` is whether one of the run's processes has."""
        if 0 < len(self._ranks) < self._expected and (
            has_ended or time.monotonic() - self.last_heard > _PATIENCE_SECONDS
        ):
            return (
                f"only {len(self._ranks)} of {self._expected} ranks called trainmark.timed. Call it on each"
            )
        return self._refusal

    def watch(self, events: Events) -> None:
        def accept() -> None:
            rank = _Rank(self._listener.accept()[0])
            rank.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            events.watch(rank.connection.fileno(), partial(self._read, rank, events))

        events.watch(self._listener.fileno(), accept)

    def end_turns(self) -> None:
        """A run that is being ended waits for no partner."""
        self._seat = None

    def close(self) -> None:
        self._listener.close()

    def summary(self) -> list[str]:
        """For the log, once the run's processes have ended."""
        self._add_reports()
        return self.loop.summary() if self.loop else []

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
            self.last_heard = time.monotonic()
            if "progress" in message:
                rank.progress, rank.is_within_epoch = message["progress"], not message["is_new_epoch"]
            else:
                rank.report = rank.report or message
            rank.is_between_epochs = message.get("is_epoch_over", False)
        if len(self._ranks) == self._expected:
            self._go_on()

    def _has_token(self, greeting: bytes) -> bool:
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            return hmac.compare_digest(json.loads(greeting)["token"], self._token)
        return False

    def _go_on(self) -> None:
        busy = [rank for rank in self._ranks if not rank.has_left and rank.progress is None]
        if not busy:
            self._answer()
        elif any(rank.is_between_epochs for rank in busy):
            # It may wait in a collective for those with more batches, as under PyTorch's `join`.
            for rank in self._ranks:
                if rank.progress is not None and rank.is_within_epoch:
                    _send(rank, {"untimed": 1, "steps": 0})

    def _admit(self, rank: _Rank, ranks: int) -> None:
        if not self.loop and isinstance(self._settings, CommandSettings):
            from trainmark.launch.pairing.timed_loop import (
                OwnLoop,  # other commands need not wait for its import
            )

            self.loop = OwnLoop(self._settings, self._launched_at)
        self._ranks.append(rank)
        self.last_heard = time.monotonic()
        self._expected = self._expected or ranks or self._settings.nodes
        if len(self._ranks) > self._expected:
            self._refusal = (
                f"{len(self._ranks)} processes called trainmark.timed, and {self._expected} should. "
                "Start one for each worker with launcher: srun, or tell each their number in WORLD_SIZE"
            )
        elif self.loop and self._settings.workers % self._expected:
            workers = self._settings.workers
            self._refusal = (
                f"the program has {self._expected} ranks, and workers is {workers}. Make them agree"
            )

    def _answer(self) -> None:
        if not (asking := [rank for rank in self._ranks if not rank.has_left]):
            return
        self._add_reports()
        answer: dict[str, Any]
        if not self.loop:
            answer = {"seconds": self._wait_for_turn(asking[0].progress or 0) or _PATIENCE_SECONDS}
        elif len(asking) < len(self._ranks):  # its batches have run out, and so the others' timed part ends
            answer = {}
        else:
            answer = self.loop.next_order(
                self._wait_for_turn(self.loop.progress) if self.loop.is_warm else None
            )
        for rank in asking:
            _send(rank, answer)

    def _add_reports(self) -> None:
        """A stretch counts only if every rank has reported it."""
        reports = [rank.report for rank in self._ranks if rank.report]
        if self.loop and reports and len(reports) == self._expected:
            self.loop.add(reports)
        for rank in self._ranks:
            rank.report = None

    def _wait_for_turn(self, progress: float) -> float | None:
        """Its length; None without partners."""
        seconds = self._seat.wait(progress) if self._seat else None
        self.last_heard = time.monotonic()
        return seconds


def _send(rank: _Rank, answer: dict[str, Any]) -> None:
    rank.progress = None
    with suppress(OSError):
        rank.connection.sendall(json.dumps(answer).encode() + b"\n")
