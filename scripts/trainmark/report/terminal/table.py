"""Lays out tables for the terminal."""

import shutil
import sys
from collections.abc import Sequence
from itertools import starmap, zip_longest

from rich.cells import cell_len

from trainmark.system.printable import printable


def table_text(rows: Sequence[Sequence[str]], header: Sequence[str] = (), left_columns: int = 99) -> str:
    """Lay out a table. The columns after the first few are aligned to the right.

    Rows are never wrapped, since the text may be shown on another terminal or in a log. rich's own tables
    would take seconds for thousands of rows.
    """
    head, body = _lines([header]), _lines(rows)
    widths = [max(map(cell_len, column)) for column in zip_longest(*head, *body, fillvalue="")]

    def padded(column: int, text: str) -> str:
        padding = " " * (widths[column] - cell_len(text))
        return text + padding if column < left_columns else padding + text

    lines = ["  ".join(starmap(padded, enumerate(line))).rstrip() for line in head + body]
    if header:
        lines.insert(len(head), "- ".join("-" * width for width in widths).rstrip())
    return "\n".join(lines)


def _lines(rows: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
    """Split the rows into the lines that they take, since a text may have several."""
    texts = ([printable(text).expandtabs().split("\n") for text in row] for row in rows)
    return [line for row in texts for line in zip_longest(*row, fillvalue="")]


def fitted_table_text(rows: Sequence[Sequence[str]], header: Sequence[str], left_columns: int) -> str:
    """Lay out a table for this terminal. Columns that do not fit go on below, beside the first column."""
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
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
