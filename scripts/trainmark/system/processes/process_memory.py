"""What the system tells of one process's memory. Of a process that has ended, it tells nothing."""

import contextlib
import os
import re
import sys
from collections.abc import Container
from pathlib import Path

import psutil

_PF_FORKNOEXEC = 0x40
_BLOCK_BYTES = 512
_MOST_FAULTS_BEFORE_EXEC = 128


def resident(process: psutil.Process) -> int:
    with contextlib.suppress(psutil.Error):
        return process.memory_info().rss
    return 0


def proportional(process: psutil.Process) -> int:
    """Return its bytes with a share of each shared page (PSS), where the system knows that."""
    with contextlib.suppress(psutil.Error):
        return process.memory_full_info().pss if sys.platform == "linux" else resident(process)
    return 0


def pages(process: psutil.Process) -> dict[str, int]:
    """Return its bytes for each kind of page, or nothing before Linux 5.3."""
    with contextlib.suppress(OSError):
        sizes = re.findall(r"(\w+): +(\d+) kB", text := Path(f"/proc/{process.pid}/smaps_rollup").read_text())
        if "Pss_Anon" in text:
            return {kind: int(size) * 1024 for kind, size in sizes}
    return {}


def open_segments(process: psutil.Process, since: float) -> dict[tuple[int, int], int]:
    """Return the bytes in each segment of shared memory that it holds open, and that is new since then."""
    segments = {}
    with contextlib.suppress(OSError), os.scandir(f"/proc/{process.pid}/fd") as descriptors:
        for descriptor in descriptors:
            with contextlib.suppress(OSError):
                target = os.readlink(descriptor)  # noqa: PTH115 (a Path would cost more than the call)
                is_segment = target.startswith(("/dev/shm/", "/memfd:"))
                if is_segment and (facts := descriptor.stat()).st_ctime >= since:
                    segments[facts.st_dev, facts.st_ino] = facts.st_blocks * _BLOCK_BYTES
    return segments


def named_segments(pids: Container[int], since: float) -> dict[tuple[int, int], int]:
    """Return the same for the segments that PyTorch's `file_system` strategy names after their makers."""
    segments = {}
    with contextlib.suppress(OSError), os.scandir("/dev/shm") as entries:
        for entry in entries:
            with contextlib.suppress(OSError):
                maker = re.match(r"torch_(\d+)_", entry.name)
                if maker and int(maker[1]) in pids and (facts := entry.stat()).st_ctime >= since:
                    segments[facts.st_dev, facts.st_ino] = facts.st_blocks * _BLOCK_BYTES
    return segments


def forked_from(process: psutil.Process) -> int:
    """Return the parent's id, or 0 once the process runs a program of its own."""
    with contextlib.suppress(OSError):
        fields = _status_fields(process)
        parent, flags = int(fields[1]), int(fields[6])
        return parent if flags & _PF_FORKNOEXEC else 0
    return 0


def page_faults(process: psutil.Process) -> int:
    """Return how many of its page faults needed no disk, such as those that copy a page of its parent's."""
    with contextlib.suppress(OSError):
        return int(_status_fields(process)[7])
    return 0


def shares_address_space(parent: psutil.Process, child: psutil.Process) -> bool:
    """Tell whether a child lives in its parent's memory, as one of `subprocess` does until its exec.

    The pages of files tell: a true fork starts without most of them, and busy threads seldom change them.
    A fork that works may come to have just as many, but it takes page faults to get there.
    """
    with contextlib.suppress(psutil.Error):
        has_same_files = parent.memory_info().shared == child.memory_info().shared
        return has_same_files and page_faults(child) < _MOST_FAULTS_BEFORE_EXEC
    return False


def _status_fields(process: psutil.Process) -> list[bytes]:
    """Return the fields of /proc/PID/stat after the program's name, which may hold spaces."""
    return Path(f"/proc/{process.pid}/stat").read_bytes().rpartition(b")")[2].split()
