"""Text files, however an editor, a shell or Windows has saved them."""

import gzip
import io
import json
import os
import re
from pathlib import Path
from typing import IO

_SAMPLE = 512


def encoding_of(start: bytes) -> str:
    """A log that was emptied while its program ran starts with zeros, which tell nothing."""
    return json.detect_encoding(re.sub(rb"^\0{4,}", b"", start))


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
