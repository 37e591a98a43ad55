"""Turns bytes into text. They are UTF-8, unless a byte order mark says otherwise."""

import gzip
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import webencodings

_GZIP_MAGIC = b"\x1f\x8b"
# UTF-32 and unmarked UTF-16 decode without an error, but with NULs between the characters. A pattern would
# then match single digits. Stray NULs, and the blocks of them that a crash leaves, do not look like this.
_SPACED_BY_NULS = re.compile(r"(?:[ -~\r\n]\0{1,3}){8}")
_STARTS_SPACED_BY_NULS = re.compile(r"[\0\ufffd]{0,7}(?:[ -~\r\n]\0{1,3}){2}[ -~\r\n]")


class NotText(UnicodeError):
    """Its message completes a sentence that starts with the name of the file."""

    def __str__(self) -> str:
        return (
            "is not UTF-8 text: it is binary, or in an encoding such as Latin-1, UTF-32, or UTF-16 without a "
            "byte order mark. Save it as UTF-8"
        )


def decode(raw: bytes) -> str:
    """Decode a file that holds commands, in which no byte may be guessed."""
    return "".join(decode_stream([raw], errors="strict"))


def decode_stream(chunks: Iterable[bytes], errors: str) -> Iterator[str]:
    """Yield the text piece by piece, with its line ends as they are, or raise `NotText`."""
    try:
        for number, text in enumerate(webencodings.iter_decode(chunks, webencodings.UTF8, errors)[0]):
            if "\0" in text and (
                _SPACED_BY_NULS.search(text) or (number == 0 and _STARTS_SPACED_BY_NULS.match(text))
            ):
                raise NotText
            yield text
    except UnicodeDecodeError:
        raise NotText from None


def stream_log(log: os.PathLike[str], chunk_bytes: int) -> Iterator[str]:
    """Yield the text of a plain or gzipped log piece by piece, with stray bytes replaced."""
    with Path(log).open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
        yield from decode_stream(iter(partial(stream.read, chunk_bytes), b""), errors="replace")


def end_of_log(log: os.PathLike[str], length: int = 2**16) -> str:
    """Return about `length` characters from the end of a log, or as much as can be read."""
    text = ""
    with suppress(OSError, EOFError, zlib.error, NotText), Path(log).open("rb") as file:
        if not (start := file.read(3)).startswith(_GZIP_MAGIC):
            _, encoding = webencodings.decode(start, webencodings.UTF8)
            skipped = max(0, file.seek(0, os.SEEK_END) - length)
            file.seek(skipped - skipped % 2)  # UTF-16 has two bytes to a character
            return webencodings.decode(file.read(), encoding)[0]
        for more in stream_log(log, length):
            text = (text + more)[-length:]
    return text
