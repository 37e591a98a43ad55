"""What the page's dialog shows of a result that is no current cell, such as a row of a comparison."""

from collections.abc import Sequence
from typing import NamedTuple


class Dialog(NamedTuple):
    """All of it is plain text. dialog.js lays it out."""

    # The link `#cell=KEY` opens it. The key of a current cell is `BENCHMARK/ID`.
    key: str
    title: str
    # A status or a verdict, which is shown in its colour.
    status: str = ""
    paragraphs: Sequence[str] = ()
    # The rows of a table, each of which starts with its name. The header may be left out.
    rows: Sequence[Sequence[str]] = ()
    header: Sequence[str] = ()
    # The key of the current cell that it is about. The dialog links to it, if the report has it.
    cell: str = ""
