"""The end of a log, fit to be shown."""

import os
import re
import zlib
from contextlib import suppress
from itertools import islice
from pathlib import Path

from trainmark.store.text import encoding_of, open_log

ANSI = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_BYTES = 2**16
_LONGEST_LINE = 400


def tail(path: os.PathLike[str], lines: int) -> list[str]:
    return last_lines(end_of(path), lines)


def last_lines(text: str, count: int) -> list[str]:
    cleaned = (_CONTROL.sub("", ANSI.sub("", line)).rstrip() for line in reversed(text.splitlines()))
    return [line[:_LONGEST_LINE] for line in islice(filter(None, cleaned), count)][::-1]


def end_of(path: os.PathLike[str]) -> str:
    text = ""
    with suppress(OSError, EOFError, zlib.error), Path(path).open("rb") as file:
        start = file.read(_BYTES)
        if encoding_of(start).startswith("utf-8") and not start.startswith(b"\x1f\x8b"):
            file.seek(max(0, file.seek(0, os.SEEK_END) - _BYTES))
            return file.read().decode("utf-8-sig", errors="replace")
        with open_log(path) as stream:
            while more := stream.read(_BYTES):
                text = (text + more)[-_BYTES:]
    return text
