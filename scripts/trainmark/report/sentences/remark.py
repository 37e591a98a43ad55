"""A warning or a failure, said once for all the cells that it concerns."""

import re
from dataclasses import dataclass

from trainmark.analysis.measured_cell import MeasuredCell


@dataclass
class Remark:
    # That of its first cell. The others may differ in their numbers.
    text: str
    # Without any, it is about the benchmarks.
    cells: list[MeasuredCell]
    benchmarks: list[str]
    # Names the cells, ready to stand before the text.
    subject: str
    # Of the cells, for a failure or a skip.
    status: str = ""

    def __str__(self) -> str:
        return f"{self.subject}{self.status}: {self.text}" if self.status else self.subject + self.text


def without_numbers(text: str) -> str:
    """Without numbers, and paths that hold a cell's id. An exit status tells one cause from another."""
    return re.sub(r"(?<!status )(?<!\S)\S*\d\S*", "", text.replace("GPUs", "GPU"))
