"""Errors in what the user gave a worker."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(Exception):
    """An error in the user's model, data or settings. Its text becomes the run's reason."""


@contextmanager
def exit_on_input_error() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        sys.exit(f"InputError: {error}")
