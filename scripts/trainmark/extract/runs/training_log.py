"""Parses the lines that trainmark's own loop writes."""

import os
from contextlib import suppress
from typing import Any

from trainmark.extract.logs.lines import read_lines
from trainmark.schema import log_lines
from trainmark.schema.log_lines import LogLine
from trainmark.store.text import NotText

_LINES = [
    each for each in (*vars(log_lines).values(), *log_lines.QUALITY.values()) if isinstance(each, LogLine)
]


class TrainingLog:
    def __init__(self, path: os.PathLike[str], own_loop: bool = False) -> None:
        """With `own_loop`, read the lines that the runner has added for `trainmark.timed`."""
        spellings = log_lines.OWN_LOOP if own_loop else {line: line for line in _LINES}
        self.path = path
        self.in_order: list[tuple[LogLine, dict[str, Any]]] = []
        # Whoever reads the metrics of such a log says what is wrong with it.
        with suppress(FileNotFoundError, NotText):
            self.in_order = [
                (kind, found)
                for line in read_lines(path)
                for kind, spelling in spellings.items()
                if (found := spelling.parse(line.text))
            ]

    def __getitem__(self, wanted: LogLine) -> list[dict[str, Any]]:
        """Return the fields of each line of that kind."""
        return [found for kind, found in self.in_order if kind is wanted]
