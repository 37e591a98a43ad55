"""Tables for the terminal."""

import io
from collections.abc import Sequence

from rich.box import Box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

_RULE_UNDER_HEADER = Box("    \n    \n -  \n" + "    \n" * 5, ascii=True)
# Rows are never wrapped: the text may be shown on another terminal, or in a log.
_WIDTH = 100_000


def table_text(rows: Sequence[Sequence[str]], header: Sequence[str] = (), left_columns: int = 99) -> str:
    """The columns after the first few are aligned to the right."""
    names = enumerate(header or [""] * len(rows[0]))
    columns = (
        Column(Text(name), justify="left" if index < left_columns else "right") for index, name in names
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
        table.add_row(*map(Text, row))
    Console(file=(text := io.StringIO()), width=_WIDTH, color_system=None).print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
