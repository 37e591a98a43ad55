"""How an entry point prints messages and errors."""

import io
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from trainmark.messages.errors import UserError
from trainmark.system.printable import printable

# Tells the jobs that the workflow shows a progress `bar`, or `lines`.
PROGRESS = "TRAINMARK_PROGRESS"
# Set to any value, it has a crash show its traceback.
TRACEBACK = "TRAINMARK_TRACEBACK"


@contextmanager
def exit_on_user_error(show: Callable[[str], None] | None = None) -> Iterator[None]:
    """Wrap an entry point, so that any error gives a short message and the exit status 2.

    That holds for a crash too. Python would exit with 1, which from a gate means "slower".
    """
    try:
        yield
    except Exception as error:
        if hasattr(error, "exit_code"):  # how typer ends a command
            raise
        with suppress(OSError, MemoryError):  # the status matters more than the message
            (show or to_stderr)(f"trainmark: {_explained(error)}")
        raise SystemExit(2) from None


def _explained(error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error}. Check the path, its permissions and the free space."
    if isinstance(error, MemoryError):
        return "ran out of memory. Free some, or raise the limit, and run again."
    if os.environ.get(TRACEBACK):
        return "".join(["internal error.\n", *traceback.format_exception(error)])
    return (
        f"internal error ({type(error).__name__}: {str(error)[:300]}). "
        f"Please report it, with the output of the same command after: export {TRACEBACK}=1"
    )


class PrintableStream:
    """Stands in for stdout or stderr, and spells out the control characters of all text that it is given."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(printable(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def replace_unencodable_output() -> None:
    """Print a question mark for a ± on a terminal that is not UTF-8, and do not crash."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")


def to_log_and_terminal(message: str, ends_a_run: bool = False) -> None:
    """Print to a job's log, which is its stderr, and to the terminal unless the progress display does."""
    progress = os.environ.get(PROGRESS)
    is_shown = progress == "bar" or (progress and ends_a_run)
    for stream in [sys.stderr] if is_shown else [sys.stderr, sys.stdout]:
        with suppress(OSError):  # the disk may be full, or the terminal gone
            print(printable(message), file=stream, flush=True)


def to_stderr(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)
