"""What the statuses of a cell's runs mean for its numbers."""

from collections.abc import Iterable

# A stale run has its numbers, but what it depended on has changed since.
WITH_NUMBERS = ("ok", "stale")
# A run that is pending, skipped or interrupted says nothing about its cell.
FAILURES = ("invalid", "failed", "oom", "timeout")


def most_runs_failed(statuses: Iterable[str]) -> bool:
    """Tell whether a cell has no value, because its few good runs would not stand for it."""
    return sum((status in FAILURES) - (status in WITH_NUMBERS) for status in statuses) > 0
