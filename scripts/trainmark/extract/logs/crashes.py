"""Of a log whose exit status nobody saw, only its last lines tell that the program crashed."""

import os
import re
from collections.abc import Sequence
from itertools import takewhile

from trainmark.extract.logs.metrics import Reading
from trainmark.extract.logs.ranks import prefix_in
from trainmark.store.log_errors import last_exception, may_have_exception, memory_error
from trainmark.store.log_tail import end_of, last_lines

OUT_OF_MEMORY = "out of memory"
_LINES = 200


def explain_crash(log: os.PathLike[str], reading: Reading) -> None:
    """Puts the crash in the place of the patterns that it has left without a match, or of their values."""
    end = end_of(log)
    if not (reading.problems or may_have_exception(end)):
        return
    lines = last_lines(end, _LINES)
    exception, memory = last_exception(lines), memory_error(lines)
    if not (error := memory or exception):
        return
    cause = f"{OUT_OF_MEMORY}: " if memory else ""
    if reading.problems:
        others = [text for text in reading.problems if not _is_about_absence(text)]
        reading.problems = [f"{cause}{log} ends in '{error}'", *others]
    # A framework that merely mentions memory has often found another way.
    elif exception and not _goes_on(lines, exception, reading):
        reading.values.clear()
        reading.problems = [
            f"{cause}{log} ends in '{error}', so its numbers are those of an unfinished run. To read them "
            "all the same, remove the traceback from a copy of the log"
        ]


def _goes_on(lines: Sequence[str], exception: str, reading: Reading) -> bool:
    """Whether the program survived the exception, and printed a metric after it."""
    patterns = [re.compile(reading.matches[name].metric.pattern) for name in reading.values]
    for line in takewhile(lambda line: last_exception([line]) != exception, reversed(lines)):
        tag = prefix.match(line) if (prefix := prefix_in(line, with_bare_numbers=True)) else None
        if any(pattern.search(line[tag.end() if tag else 0 :]) for pattern in patterns):
            return True
    return False


def _is_about_absence(problem: str) -> bool:
    return "matches nothing" in problem or problem.startswith(("none of the patterns", "require:"))
