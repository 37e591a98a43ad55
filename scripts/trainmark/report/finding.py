"""One statement of a report, which knows the cells that it names and whether it is bad news."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from trainmark.analysis.measured_cell import MeasuredCell


class Gravity(IntEnum):
    """What kind of news a finding is. The gravest comes first."""

    FAILURE = 0
    FAILED_CHECK = 1
    REGRESSION = 2
    # A cell's history has become worse.
    DECLINE = 3
    # Something may be wrong, or could not be tested.
    DOUBT = 4
    ROUTINE = 5


class Link(NamedTuple):
    """Words that lead to a cell."""

    text: str
    cell: MeasuredCell


# A cell stands for its label, as a link.
Part = str | Link | MeasuredCell


class Finding:
    """Text in parts, such as `Finding(cell, " is fastest.")`. `str` gives it without the links."""

    def __init__(self, *parts: Part, gravity: Gravity = Gravity.ROUTINE) -> None:
        self.parts = [Link(each.label, each) if isinstance(each, MeasuredCell) else each for each in parts]
        self.gravity = gravity

    def __str__(self) -> str:
        return "".join(part if isinstance(part, str) else part.text for part in self.parts)

    @property
    def cells(self) -> list[MeasuredCell]:
        return [part.cell for part in self.parts if isinstance(part, Link)]

    @property
    def is_wrong(self) -> bool:
        return self.gravity is not Gravity.ROUTINE


def joined(names: Iterable[Part]) -> list[Part]:
    """Put semicolons between names, which have commas of their own."""
    return [part for name in names for part in ("; ", name)][1:]
