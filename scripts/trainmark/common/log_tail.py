"""The end of a log, fit to be shown."""

import os
import re
from pathlib import Path

ANSI = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_BYTES = 2**16
_LONGEST_LINE = 400


def tail(path: Path, lines: int) -> list[str]:
    try:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _BYTES))
            text = file.read().decode(errors="replace")
    except FileNotFoundError:
        return []
    cleaned = (_CONTROL.sub("", ANSI.sub("", line)).rstrip() for line in text.splitlines())
    return [line[:_LONGEST_LINE] for line in cleaned if line][-lines:]
