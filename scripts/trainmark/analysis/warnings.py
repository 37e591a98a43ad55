"""The column `warnings` of runs.csv and summary.csv."""

from collections import defaultdict
from collections.abc import Iterable

from trainmark.analysis.cells import Cell
from trainmark.analysis.notices import disturbances
from trainmark.schema.handover import Notice

SEPARATOR = " | "


class Warnings:
    def __init__(self, cells: list[Cell], notices: list[Notice]) -> None:
        self._cells = {(cell.entry.benchmark, cell.entry.cell): cell for cell in cells}
        self._disturbed = {key: set(disturbances(list(c.counted.values()))) for key, c in self._cells.items()}
        self._notices = defaultdict(list)
        for notice in notices:
            self._notices[notice.benchmark, notice.cell].append(notice)

    def of_cell(self, benchmark: str, cell: str) -> str:
        return _joined(notice.text for notice in self._about(benchmark, cell))

    def of_run(self, benchmark: str, cell: str, repeat: int) -> str:
        """Those of its cell, but only the disturbances that this run had."""
        counted = self._cells[benchmark, cell].counted
        shared = [each.text for each in self._about(benchmark, cell) if each.repeat in (None, repeat)]
        own = disturbances([counted[repeat]] if repeat in counted else [])
        return _joined([*own, *(text for text in shared if text not in self._disturbed[benchmark, cell])])

    def _about(self, benchmark: str, cell: str) -> list[Notice]:
        return self._notices[benchmark, cell] + self._notices[benchmark, ""]


def _joined(texts: Iterable[str]) -> str:
    return SEPARATOR.join(dict.fromkeys(texts))
