"""The rates at which one process writes and reads the run's own folder, past the page cache."""

import fcntl
import mmap
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from trainmark.messages.probes import ProbeFault
from trainmark.schema import probes
from trainmark.train.probes.rank import Rank
from trainmark.train.probes.timing import FEWEST_SAMPLES, report_worst

_MEBIBYTES = 32


def measure(rank: Rank) -> None:
    if rank.number:
        return
    folder = rank.seat.run_dir
    # Direct input and output need memory that starts at a page.
    written, read = (np.frombuffer(mmap.mmap(-1, _MEBIBYTES * 2**20), np.uint64) for _ in range(2))
    generator = np.random.default_rng()
    times: list[tuple[float, float]] = []
    started = time.monotonic()
    while len(times) <= FEWEST_SAMPLES or time.monotonic() - started < rank.settings.seconds:
        # New noise each time, which no file system can compress or know from before.
        written[:] = generator.bit_generator.random_raw(len(written))
        try:
            times.append(_write_and_read(folder, written.data.cast("B"), read.data.cast("B")))
        except OSError as error:
            fault = ProbeFault.STORAGE_ERROR(folder=str(folder), error=error.strerror or str(error))
            rank.report_fault(probes.STORAGE, fault)
            return
        if not np.array_equal(written, read):
            rank.report_fault(probes.STORAGE, ProbeFault.WRONG_BYTES_READ(folder=str(folder)))
            return
    rates = _MEBIBYTES / np.array(times[1:])  # the first is the warm-up
    report_worst(rank, "storage_write_rate", [rates[:, 0]], [""])
    report_worst(rank, "storage_read_rate", [rates[:, 1]], [""])


def _write_and_read(folder: Path, written: memoryview, read: memoryview) -> tuple[float, float]:
    """Return the seconds of each. The file has no name, so that even a killed process leaves nothing."""
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        descriptor, done = file.fileno(), 0
        _bypass_cache(descriptor)
        started = time.perf_counter()
        while done < len(written):
            done += os.pwrite(descriptor, written[done:], done)
        os.fsync(descriptor)
        writing = time.perf_counter() - started
        if hasattr(os, "posix_fadvise"):  # for a file system without direct input
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        started, done = time.perf_counter(), 0
        while done < len(read) and (count := os.preadv(descriptor, [read[done:]], done)):
            done += count
        return writing, time.perf_counter() - started


def _bypass_cache(descriptor: int) -> None:
    with suppress(OSError):
        if hasattr(os, "O_DIRECT"):
            fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_DIRECT)
        else:  # macOS
            fcntl.fcntl(descriptor, getattr(fcntl, "F_NOCACHE"), 1)  # noqa: B009
