"""Markup for the page's sentences: links to the cells that they name, and commands as code."""

import re
from urllib.parse import quote

from markupsafe import Markup

from trainmark.analysis.measured_cell import MeasuredCell

_COMMAND = re.compile(r"(?<=run: )\S.* --config .*$|(?<=add: )--config .*$")


def address(row: MeasuredCell) -> str:
    """The part after the #."""
    return f"cell={quote(f'{row.benchmark}/{row.id}')}"


def linked(text: str, rows: list[MeasuredCell]) -> Markup:
    """With a link wherever it names a cell."""
    named = {row.label: row for row in rows if row.label in text}
    if not named:
        return Markup.escape(text)
    labels = "|".join(map(re.escape, sorted(named, key=len, reverse=True)))
    # The odd pieces are labels.
    pieces = re.split(rf"(?<![\w=.-])({labels})(?![\w-])", text)
    return Markup().join(
        Markup('<a href="#{}">{}</a>').format(address(named[piece]), piece) if number % 2 else piece
        for number, piece in enumerate(pieces)
    )


def with_code(text: str) -> Markup:
    """A command that advice ends in is selected by one click."""
    if not (found := _COMMAND.search(text)):
        return Markup.escape(text)
    return Markup('{}<code class="command">{}</code>').format(text[: found.start()], found[0])
