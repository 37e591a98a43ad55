"""A log as the lines that a person would have seen, each with the rank that printed it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from trainmark.common.log_tail import ANSI

# The tags of mpirun, horovodrun and torchrun, and our own; horovodrun can put a time stamp first.
_RANK = re.compile(
    r"(?:[^\[\]]{0,40}?\[(?:\d+,)?(\d+)\]<std(?:out|err)>:|[\d:.,TZ +/-]{0,40}\[(?:rank|default)(\d+)\]:) ?"
)
_REDRAW = re.compile(r"[\r\b]+")


class Line(NamedTuple):
    number: int
    rank: int | None
    text: str


def read_lines(path: Path) -> Iterator[Line]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
        for number, raw in enumerate(file, start=1):
            text = ANSI.sub("", raw.rstrip("\r\n"))
            rank = None
            if "]" in text and (tag := _RANK.match(text)):
                rank, text = int(tag[1] or tag[2]), text[tag.end() :]
            if "\r" in text or "\b" in text:
                # A progress bar counts once, in its final state.
                text = next((state for state in reversed(_REDRAW.split(text)) if state.strip()), "")
            yield Line(number, rank, text)
