"""Tells from the last lines of a log that its program crashed, where nobody saw the exit status."""

import os
import re
from collections.abc import Sequence
from itertools import takewhile

from trainmark.extract.logs.metrics import Reading
from trainmark.extract.logs.ranks import prefix_in
from trainmark.messages.extract import LogProblem, MetricProblem
from trainmark.schema.diagnostic import Diagnostic
from trainmark.store.log_tail import last_lines
from trainmark.store.text import end_of_log
from trainmark.system.log_errors import last_exception, may_have_exception, memory_error

# The problems that a crash explains.
_ABSENCES = {
    MetricProblem.NO_MATCH.code,
    LogProblem.FORMAT_MATCHES_NOTHING.code,
    LogProblem.REQUIRED_PATTERN_ABSENT.code,
}
_LINES = 200


def explain_crash(log: os.PathLike[str], reading: Reading) -> Diagnostic | None:
    """Make a crash at the end of the log the reading's first problem, and return that problem.

    It replaces the complaints about patterns without a match, or else the values of the unfinished run. A log
    that ends in no error leaves the reading as it is.
    """
    end = end_of_log(log)
    if not (reading.problems or may_have_exception(end)):
        return None
    lines = last_lines(end, _LINES)
    exception, memory = last_exception(lines), memory_error(lines)
    if not (error := memory or exception):
        return None
    if reading.problems:
        crash = LogProblem.LOG_ENDS_IN_ERROR(log=str(log), error=error)
    # A framework that merely mentions memory has often found another way.
    elif exception and not _has_survived(lines, exception, reading):
        crash = LogProblem.RUN_UNFINISHED(log=str(log), error=error)
        reading.values.clear()
    else:
        return None
    others = [each for each in reading.problems if each.code not in _ABSENCES]
    if memory:
        crash = LogProblem.LOG_ENDS_OUT_OF_MEMORY(cause=crash.cause, advice=crash.remedy)
    reading.problems = [crash, *others]
    return crash


def _has_survived(lines: Sequence[str], exception: str, reading: Reading) -> bool:
    """Tell whether the program printed a metric after the exception."""
    patterns = [re.compile(reading.matches[name].metric.pattern) for name in reading.values]
    for line in takewhile(lambda line: last_exception([line]) != exception, reversed(lines)):
        tag = prefix.match(line) if (prefix := prefix_in(line, with_bare_numbers=True)) else None
        if any(pattern.search(line[tag.end() if tag else 0 :]) for pattern in patterns):
            return True
    return False
