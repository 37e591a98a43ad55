"""Reads the end of a log, without colours or control characters, so that it can be shown."""

import os
import re
from itertools import islice

from trainmark.store.text import end_of_log

ANSI = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LINE_OF_OUR_CLOCK = re.compile(r"^trainmark(\.timed: .*|: its steps go on)", re.MULTILINE)
_LONGEST_LINE = 400


def tail(path: os.PathLike[str], lines: int) -> list[str]:
    """Return the program's last lines. Those that our clock adds after its end would hide its error."""
    return last_lines(_LINE_OF_OUR_CLOCK.sub("", end_of_log(path)), lines)


def last_lines(text: str, count: int) -> list[str]:
    cleaned = (_CONTROL.sub("", ANSI.sub("", line)).rstrip() for line in reversed(text.splitlines()))
    return [line[:_LONGEST_LINE] for line in islice(filter(None, cleaned), count)][::-1]
