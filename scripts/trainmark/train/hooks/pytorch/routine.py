"""Spares the work of recording and counting for a step that goes just like the one before.

A step's arithmetic leaves the processor's caches cold, and our Python then runs several times slower than its
length suggests. So a step that repeats is only compared, event by event, with the signatures of the last one.
"""

from __future__ import annotations

from copy import copy
from typing import TYPE_CHECKING

from trainmark.train.hooks.pytorch.events import Backward, Call, Event

if TYPE_CHECKING:
    from trainmark.train.hooks.pytorch.counting import Work

_MOST_KINDS_OF_STEP = 1000


class Routine:
    """A step that is expected to repeat, and the place in it that the script has reached."""

    def __init__(self, events: list[Event], work: Work) -> None:
        self.events, self.work, self.place = events, work, 0
        self._signatures = [event.signature for event in events]

    def goes_on_with(self, signature: object) -> bool:
        """Tell whether this is the expected event, and if so move on to the next."""
        if self.place < len(self._signatures) and self._signatures[self.place] == signature:
            self.place += 1
            return True
        return False

    def is_at_chain_before_backward(self) -> bool:
        """Tell whether nothing but a chain of layers lies between the last event and the backward pass."""
        last, following = self.events[self.place - 1 : self.place + 1]
        return isinstance(last, Call) and last.begins_chain and isinstance(following, Backward)

    def events_so_far(self, end: float) -> tuple[list[Event], list[Call]]:
        """Return the records of the step up to here, and the calls in it that wait for a backward pass."""
        copies = {event: copy(event) for event in self.events[: self.place]}
        waiting = []
        for event in copies.values():
            event.start, event.end, event.waited = end, end, 0.0
            if isinstance(event, Call):
                event.has_earlier_inputs = True
                if event.backward:
                    backward = copies.get(event.backward)
                    event.backward = backward if isinstance(backward, Backward) else None
                    waiting += [] if backward else [event]
        return list(copies.values()), waiting


class RoutineFinder:
    """Remembers the kinds of step that there have been."""

    def __init__(self) -> None:
        self._works: dict[tuple[object, ...], Work] = {}

    def find(self, events: list[Event], work: Work) -> Routine | None:
        """Return this step as a routine, if an earlier one had the same events and the same count."""
        signatures = tuple([event.signature for event in events])
        if None in signatures:
            return None
        if self._works.get(signatures) == work:
            return Routine(events, work)
        if len(self._works) > _MOST_KINDS_OF_STEP:
            self._works.clear()
        self._works[signatures] = work
        return None
