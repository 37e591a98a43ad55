"""The progress bar that stays at the foot of a terminal, below each cell's number so far."""

import statistics
from collections import Counter

from rich.console import Group
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from trainmark.report.sentences import figures
from trainmark.schema.status import Status
from trainmark.system.printable import printable
from trainmark.workflow.progress.tally import CellSoFar, RunProgress

_MOST_CELLS, _OTHER_LINES = 20, 7


def bar_with_cells(
    tally: RunProgress, seconds_left: float | None, running: list[str], last_line: str, height: int
) -> Group:
    """Draw it all. `running` has the titles of the jobs, and `last_line` is from the first one's log."""
    doing = f"{running[0]}, and {len(running) - 1} more" if running[1:] else "".join(running)
    now = Text(
        printable(f"{doing}: {last_line}" if last_line else doing), "dim", no_wrap=True, overflow="ellipsis"
    )
    if not tally.due:
        return Group(now)
    words = f"{tally.ended} of {tally.due} runs"
    if seconds_left and tally.ended < tally.due:
        words += f", about {figures.duration(seconds_left)} left" + (
            " in this round" if tally.may_grow else ""
        )
    bar = Table.grid(padding=(0, 2))
    bar.add_row(ProgressBar(tally.due, tally.ended, width=30, complete_style="blue"), words)
    return Group(
        _cells([*tally.cells.values()], max(1, min(_MOST_CELLS, height - _OTHER_LINES))), "", bar, now
    )


def _cells(cells: list[CellSoFar], most: int) -> Table:
    """Return a row for each cell, or, if they do not fit, for those whose runs ended last."""
    newest = {id(cell) for cell in sorted(cells, key=lambda cell: -cell.last_ended)[:most]}
    table = Table.grid(Column(overflow="fold"), Column(justify="right"), Column(), Column(), padding=(0, 1))
    for cell in (each for each in cells if id(each) in newest):
        values, statuses = [*cell.values.values()], Counter([*cell.statuses.values()])
        runs = Text(f" {statuses.total()} of {cell.due}", "dim", no_wrap=True)
        for status in sorted(statuses.keys() - {Status.OK}):
            runs.append(f", {statuses[status]} {status}", "not dim red")
        mean = figures.number(statistics.fmean(values)) if values else ""
        name, unit = Text(printable(cell.name)), Text(printable(cell.unit))
        table.add_row(name, Text(f" {mean}", "bold", no_wrap=True), unit, runs)
    if cells[most:]:
        table.add_row(Text(f"and {len(cells) - most} more cells", "dim"))
    return table
