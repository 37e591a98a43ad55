"""The order in which paired cells take turns."""

from collections.abc import Iterator, Mapping
from itertools import count
from typing import TypeVar

Cell = TypeVar("Cell")


def turn_order(progress: Mapping[Cell, float]) -> Iterator[Cell]:
    """Yield the cells in the order ABC CBA, until every timed part is over.

    The caller keeps `progress` current, and removes the cells that end.
    A cell sits out while it is ahead, so that all of them spread their turns over the same seconds.
    """
    gain = dict.fromkeys(progress, 0.0)
    for cycle in count():
        if not (busy := {cell: done for cell, done in progress.items() if done < 1}):
            return
        horizon = min(done + gain[cell] for cell, done in busy.items())
        for cell in list(busy)[:: -1 if cycle % 2 else 1]:
            if busy[cell] <= horizon:
                yield cell
                gain[cell] = max(0.0, progress.get(cell, 1) - busy[cell])  # its timed part may have grown
