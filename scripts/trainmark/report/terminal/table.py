"""Tables for the terminal."""

import io
import shutil
import sys
from collections.abc import Sequence

from rich.box import Box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from trainmark.system.printable import printable

_RULE_UNDER_HEADER = Box("    \n    \n -  \n" + "    \n" * 5, ascii=True)
# Rows are never wrapped: the text may be shown on another terminal, or in a log.
_WIDTH = 100_000


def table_text(rows: Sequence[Sequence[str]], header: Sequence[str] = (), left_columns: int = 99) -> str:
    """The columns after the first few are aligned to the right."""
    names = enumerate(header or [""] * len(rows[0]))
    columns = (
        Column(Text(printable(name)), justify="left" if index < left_columns else "right")
        for index, name in names
    )
    table = Table(
        *columns,
        box=_RULE_UNDER_HEADER,
        show_header=bool(header),
        show_edge=False,
        padding=(0, 1, 0, 0),
        pad_edge=False,
    )
    for row in rows:
        table.add_row(*(Text(printable(text)) for text in row))
    Console(file=(text := io.StringIO()), width=_WIDTH, color_system=None).print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def fitted_table_text(rows: Sequence[Sequence[str]], header: Sequence[str], left_columns: int) -> str:
    """Columns for which the terminal is too narrow go on below, again beside the first column."""
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else _WIDTH
    widths = [
        max(cell_len(printable(text)) for text in column) + 2 for column in zip(header, *rows, strict=True)
    ]
    # Beside long names there would be a table for each column.
    can_split = room >= 2 * widths[0]
    parts = [list(range(left_columns + 1))]
    for column in range(left_columns + 1, len(header)):
        if can_split and sum(widths[each] for each in [*parts[-1], column]) - 1 > room:
            parts.append([0])
        parts[-1].append(column)
    return "\n\n".join(
        table_text(
            [[row[column] for column in part] for row in rows],
            [header[column] for column in part],
            sum(column < left_columns for column in part),
        )
        for part in parts
    )
