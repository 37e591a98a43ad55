"""Copies the output of a run's processes into its log."""

import os
import selectors
import time
from dataclasses import dataclass
from typing import BinaryIO

_CHUNK = 2**16
_LONGEST_HELD_LINE = 2**20


@dataclass
class _Stream:
    prefix: bytes
    unfinished: bytes = b""

    def take(self, chunk: bytes) -> bytes:
        """With a prefix, whole lines only, so that the ranks' lines never mix. An empty chunk is the end."""
        if not self.prefix:
            return chunk
        *lines, self.unfinished = (self.unfinished + chunk).split(b"\n")
        if self.unfinished and (not chunk or len(self.unfinished) > _LONGEST_HELD_LINE):
            lines.append(self.unfinished)
            self.unfinished = b""
        return b"".join(self.prefix + line + b"\n" for line in lines)


class OutputLog:
    def __init__(self, file: BinaryIO, selector: selectors.BaseSelector) -> None:
        self._file, self._selector = file, selector
        self._last_output = time.monotonic()
        self.written = 0

    def pipe(self, prefix: str) -> BinaryIO:
        """The writing end of a new pipe into the log."""
        reader, writer = os.pipe()
        self._selector.register(reader, selectors.EVENT_READ, _Stream(prefix.encode()))
        return os.fdopen(writer, "wb")

    def copy(self, wait: float) -> bool:
        """Waits for output or a signal, and tells whether there was any."""
        ready = self._selector.select(wait)
        for key, _ in ready:
            chunk = os.read(key.fd, _CHUNK)
            if isinstance(key.data, _Stream):
                self.written += self._file.write(key.data.take(chunk))
                self._file.flush()
                self._last_output = time.monotonic()
                if not chunk:
                    self._selector.unregister(key.fd)
                    os.close(key.fd)
        return bool(ready)

    def silence(self) -> float:
        return time.monotonic() - self._last_output

    def finish(self) -> None:
        while self.copy(wait=0):
            pass
