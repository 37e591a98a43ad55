"""The statuses of runs and cells, as run.json and the tables spell them."""

from collections.abc import Iterable
from enum import StrEnum


class Status(StrEnum):
    OK = "ok"
    # It has its numbers, but something that it depended on has changed since.
    STALE = "stale"
    # It ended well, but its numbers cannot be trusted.
    INVALID = "invalid"
    FAILED = "failed"
    OOM = "oom"
    TIMEOUT = "timeout"
    INTERRUPTED = "interrupted"
    PENDING = "pending"
    SKIPPED = "skipped"
    # Only a cell has this status: it has a value, although some of its repeats gave none.
    PARTIAL = "partial"


# What a report and summary.csv show in the place of `ok`, for a cell that has failed a check.
CHECK_FAILED = "check failed"
WITH_NUMBERS = (Status.OK, Status.STALE)
# A run that is pending, skipped or interrupted says nothing about its cell.
FAILURES = (Status.INVALID, Status.FAILED, Status.OOM, Status.TIMEOUT)


def most_runs_failed(statuses: Iterable[str]) -> bool:
    """Tell whether a cell has no value, because its few good runs would not stand for it."""
    return sum((status in FAILURES) - (status in WITH_NUMBERS) for status in statuses) > 0
