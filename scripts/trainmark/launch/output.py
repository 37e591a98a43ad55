"""Copies the output of a run's processes into its log."""

import os
import re
import time
from dataclasses import dataclass, field
from functools import partial
from typing import BinaryIO

from trainmark.launch.events import Events

_CHUNK = 2**16
_LONGEST_HELD_LINE = 2**20
# As launchers/commands/torchrun.py has torchrun write it.
# The last byte tells it from the same words in a rank's text.
_RELAYED_TAG = re.compile(rb"(\[rank\d+\]: )\x1f")


@dataclass
class _Stream:
    prefix: bytes
    unfinished: bytes = b""

    def take(self, chunk: bytes) -> bytes:
        """Return what can go into the log, given the next chunk. An empty chunk is the stream's end.

        With a prefix that is whole lines only, so that the ranks' lines never mix.
        """
        if not self.prefix:
            return chunk
        *lines, self.unfinished = (self.unfinished + chunk).split(b"\n")
        if self.unfinished and (not chunk or len(self.unfinished) > _LONGEST_HELD_LINE):
            lines.append(self.unfinished)
            self.unfinished = b""
        return b"".join(self.prefix + line + b"\n" for line in lines)


@dataclass
class _Relay:
    """Joins the pieces of each rank's lines, because torchrun tags whatever a rank has written so far."""

    outer: _Stream
    ranks: dict[bytes, _Stream] = field(default_factory=dict)
    unfinished: bytes = b""

    def take(self, chunk: bytes) -> bytes:
        *lines, self.unfinished = re.split(rb"(?<=\n)", self.unfinished + chunk)
        if not chunk or len(self.unfinished) > _LONGEST_HELD_LINE:
            lines.append(self.unfinished)
            self.unfinished = b""
        joined = []
        for line in lines:
            untagged, *tagged = _RELAYED_TAG.split(line)
            joined.append(untagged)
            for tag, piece in zip(tagged[::2], tagged[1::2], strict=True):
                if piece:
                    joined.append(self.ranks.setdefault(tag, _Stream(tag)).take(piece))
        if not chunk:
            joined += [rank.take(b"") for rank in self.ranks.values()]
        text = b"".join(map(self.outer.take, filter(None, joined)))
        return text if chunk else text + self.outer.take(b"")


class OutputLog:
    def __init__(self, file: BinaryIO, events: Events) -> None:
        self._file, self._events = file, events
        self.written, self.last_output = 0, time.monotonic()
        # When the run last showed in another way that it is alive.
        self.last_heard = 0.0
        self.is_at_line_start = True

    def pipe(self, prefix: str, relays_ranks: bool = False) -> BinaryIO:
        """Return the writing end of a new pipe into the log."""
        reader, writer = os.pipe()
        stream = _Stream(prefix.encode())
        self._events.watch(reader, partial(self._copy, reader, _Relay(stream) if relays_ranks else stream))
        return os.fdopen(writer, "wb")

    def write_line(self, line: str) -> None:
        """Add a line of the runner's own."""
        self._write(f"{line}\n".encode() if self.is_at_line_start else f"\n{line}\n".encode())

    def silent_seconds(self) -> float:
        return time.monotonic() - max(self.last_output, self.last_heard)

    def _copy(self, reader: int, stream: _Stream | _Relay) -> None:
        chunk = os.read(reader, _CHUNK)
        self._write(stream.take(chunk))
        if not chunk:
            self._events.forget(reader)
            os.close(reader)

    def _write(self, text: bytes) -> None:
        self.written += self._file.write(text)
        self._file.flush()
        self.last_output = time.monotonic()
        if text:
            self.is_at_line_start = text.endswith(b"\n")
