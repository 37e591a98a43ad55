"""Text files, however an editor, a shell or Windows has saved them."""

import gzip
import io
import json
import os
from pathlib import Path
from typing import IO

_SAMPLE = 512


def encoding_of(start: bytes) -> str:
    if (marked := json.detect_encoding(start)) in ("utf-16", "utf-32"):  # its names for text with a BOM
        return marked
    # Without one, UTF-16 shows in the zero half of most characters. json judges by the first two alone, and
    # charset-normalizer takes a UTF-8 log with one stray byte for UTF-16.
    even, odd = (half.count(0) / max(1, len(half)) for half in (start[0:_SAMPLE:2], start[1:_SAMPLE:2]))
    if abs(even - odd) > 0.5:
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8-sig"


def decode(raw: bytes) -> str:
    """For files that hold commands, in which no byte may be guessed."""
    return raw.decode(encoding_of(raw))


def open_log(log: os.PathLike[str]) -> IO[str]:
    """Plain or gzipped, with line ends as they are and stray bytes replaced."""
    with (path := Path(log)).open("rb") as probe:
        is_packed = probe.read(2) == b"\x1f\x8b"
    stream = gzip.GzipFile(path) if is_packed else path.open("rb")
    try:
        encoding = encoding_of(stream.read(_SAMPLE))
        stream.seek(0)
    except BaseException:
        stream.close()
        raise
    return io.TextIOWrapper(stream, encoding, errors="replace", newline="")
