"""What holds for every command that prints our own text, whatever goes wrong inside it."""

import os
import sys
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import wraps

from trainmark.system.terminal import PrintableStream, exit_on_user_error


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Makes a command exit with 2 on any error, and keeps a label from steering the terminal."""

    @wraps(command)
    def run(*arguments: object, **options: object) -> None:
        stdout, stderr = PrintableStream(sys.stdout), PrintableStream(sys.stderr)
        with exit_on_user_error(), redirect_stdout(stdout), redirect_stderr(stderr):
            try:
                command(*arguments, **options)
            except BrokenPipeError:  # the reader has gone, as `head` does, and wants no message
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                raise SystemExit(2) from None

    return run
