"""The peak memory of the process tree below this process."""

import contextlib
import mmap
import re
import resource
import sys
import time
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import psutil

from trainmark.system.processes import process_memory, process_tree

_SHORTEST_INTERVAL = 0.1
# Sampling may take this share of one core, so it slows down on hosts with many processes.
_CPU_SHARE = 0.005
# However slow that is, a short run gets several samples.
_SHARE_OF_AGE = 0.25
_GROWTH = 1.02
# The share of the peak that page faults may add before the pages are counted again.
_UNCOUNTED_SHARE = 0.01

_Size = TypeVar("_Size")


class MemoryPeak:
    def __init__(
        self, has_neighbours: bool = False, imported_bytes: int = 0, helpers: tuple[str, ...] = ()
    ) -> None:
        """Start to measure. Neighbours, such as a warm parent or partners, share pages with the tree.

        Processes with the names of `helpers` only keep a container up, and do not count.
        """
        self._helpers = helpers
        self._has_neighbours, self._imported = has_neighbours or bool(imported_bytes), imported_bytes
        self.interval = _SHORTEST_INTERVAL
        self._due = self._count_due = 0.0
        self._started = time.time()
        self._high = self._high_without_forks = self._peak = 0
        self._processes_at_high: list[psutil.Process] = []
        self._faults: dict[psutil.Process, int] = {}
        # The last count and a page for each fault since, in bytes.
        self._most_held = 0
        self._uncounted_share = _UNCOUNTED_SHARE
        # The resident size of the tree at each sample, in bytes.
        self.samples = array("d")

    def sample(self) -> None:
        if time.monotonic() < self._due:
            return
        before = time.thread_time()
        processes, forks = _tree(self._helpers)
        sizes = {process: process_memory.resident(process) for process in processes}
        resident, without_forks = sum(sizes.values()), sum(sizes[each] for each in sizes if each not in forks)
        in_segments = _shared_segment_bytes(processes, self._started)
        self._add_faults(processes)
        if resident:
            self.samples.append(resident)
        longest = min(1.0, _SHARE_OF_AGE * (time.time() - self._started))
        self.interval = max(_SHORTEST_INTERVAL, min(longest, (time.thread_time() - before) / _CPU_SHARE))
        # Counting shared pages once walks the page tables, so it is done at a new high, and else seldom.
        is_new_high = resident + in_segments > self._high * _GROWTH
        if is_new_high:
            self._high, self._processes_at_high = resident + in_segments, processes
        # Forks inflate the high, and so would hide a program that grows after they have ended.
        if without_forks > self._high_without_forks * _GROWTH:
            self._high_without_forks, is_new_high = without_forks, True
        # A fork copies the pages that it writes to without growing, and other processes share other pages.
        may_hide_growth = forks or processes != self._processes_at_high
        if is_new_high or (may_hide_growth and time.monotonic() > self._count_due):
            self._count(processes, forks, in_segments)
        elif may_hide_growth and self._most_held > self._peak * (1 + self._uncounted_share):
            # A program that frees and allocates faults all the time. So each count in vain doubles the
            # faults that the next one needs, which keeps the number of counts logarithmic.
            worthwhile = self._peak * (1 + self._uncounted_share / 2)
            self._count(processes, forks, in_segments)
            if self._peak < worthwhile:
                self._uncounted_share *= 2
        self._due = time.monotonic() + self.interval

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Postpone the next sample by the pause, or one would be due at the start of every turn."""
        before = time.monotonic()
        yield
        pause = time.monotonic() - before
        self._due += pause
        self._count_due += pause

    def mebibytes(self, largest_elsewhere: int = 0) -> float:
        """Return the peak. The kernel's own peak of the largest process covers a spike between samples."""
        unit = 1 if sys.platform == "darwin" else 1024
        largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit
        return round(max(self._peak, largest, largest_elsewhere) / 2**20, 1)

    def _add_faults(self, processes: list[psutil.Process]) -> None:
        """Note the page faults since the last sample. They are cheap to read, and each copied page is one."""
        faults = {process: process_memory.page_faults(process) for process in processes}
        new = sum(max(0, faults[process] - self._faults.get(process, 0)) for process in processes)
        self._faults = faults
        self._most_held += new * mmap.PAGESIZE

    def _count(self, processes: list[psutil.Process], forks: set[psutil.Process], in_segments: int) -> None:
        before = time.thread_time()
        self._most_held = self._bytes_held(processes, forks, in_segments)
        self._peak = max(self._peak, self._most_held)
        self._count_due = time.monotonic() + (time.thread_time() - before) / _CPU_SHARE

    def _bytes_held(
        self, processes: list[psutil.Process], forks: set[psutil.Process], in_segments: int
    ) -> int:
        """Return the bytes that the processes hold, counting each shared page once."""
        pages = _without_ended({each: found for each in processes if (found := process_memory.pages(each))})
        if not pages:
            return sum(
                _without_ended({each: process_memory.proportional(each) for each in processes}).values()
            )
        # A batch that waits in a data loader's queue is in an open segment, which no process has mapped.
        shared = max(in_segments, sum(found["Pss_Shmem"] for found in pages.values()))
        heaps = sum(self._heap(found, each in forks) for each, found in pages.items())
        return self._libraries(pages) + heaps + shared

    def _libraries(self, pages: dict[psutil.Process, dict[str, int]]) -> int:
        if not self._has_neighbours:
            return sum(found["Pss_File"] for found in pages.values())
        # Neighbours take no share of them.
        mapped = (found["Rss"] - found["Anonymous"] - found["Pss_Shmem"] for found in pages.values())
        return max(self._imported, *mapped)

    def _heap(self, pages: dict[str, int], is_fork: bool) -> int:
        if not self._imported:
            return pages["Pss_Anon"]
        # A warm rank counts what it has inherited as its own, which leaves to its forks what they alone have.
        return min(pages["Private_Dirty"], pages["Pss_Anon"]) if is_fork else pages["Anonymous"]


def oom_kill_count() -> int:
    """Return how many processes of this machine the kernel has killed for lack of memory."""
    with contextlib.suppress(OSError):
        if counter := re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.MULTILINE):
            return int(counter[1])
    return 0


def _tree(helpers: tuple[str, ...] = ()) -> tuple[list[psutil.Process], set[psutil.Process]]:
    """Return the processes that have memory of their own, and the forks among them."""
    by_id = {process.pid: process for process in process_tree.descendants()}
    processes, forks = [], set()
    for process in by_id.values():
        with contextlib.suppress(psutil.Error):
            if helpers and process.name() in helpers:
                continue
        if parent := by_id.get(process_memory.forked_from(process)):
            if process_memory.shares_address_space(parent, process):
                continue
            forks.add(process)
        processes.append(process)
    return processes, forks


def _shared_segment_bytes(processes: list[psutil.Process], since: float) -> int:
    segments = process_memory.named_segments({process.pid for process in processes}, since)
    for process in processes:
        segments |= process_memory.open_segments(process, since)
    return sum(segments.values())


def _without_ended(sizes: dict[psutil.Process, _Size]) -> dict[psutil.Process, _Size]:
    """Drop the processes that ended while we read: those read later got their share of the pages."""
    return {process: size for process, size in sizes.items() if process_memory.resident(process)}
