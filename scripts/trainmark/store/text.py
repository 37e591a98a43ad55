"""Text files, however an editor, a shell or Windows has saved them."""

import codecs
import gzip
import io
from pathlib import Path
from typing import IO

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_SAMPLE = 512


def encoding_of(start: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of most characters.
    even, odd = (half.count(0) / max(1, len(half)) for half in (start[0:_SAMPLE:2], start[1:_SAMPLE:2]))
    if abs(even - odd) > 0.5:
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8-sig"


def decode(raw: bytes) -> str:
    """For files that hold commands, in which no byte may be guessed."""
    return raw.decode(encoding_of(raw))


def open_log(path: Path) -> IO[str]:
    """Plain or gzipped, with line ends as they are and stray bytes replaced."""
    with path.open("rb") as probe:
        is_packed = probe.read(2) == b"\x1f\x8b"
    stream = gzip.GzipFile(path) if is_packed else path.open("rb")
    try:
        encoding = encoding_of(stream.read(_SAMPLE))
        stream.seek(0)
    except BaseException:
        stream.close()
        raise
    return io.TextIOWrapper(stream, encoding, errors="replace", newline="")
