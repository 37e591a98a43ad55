"""Keeps Python's garbage collector away from modules, which live as long as their process."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """Pause the collector for imports, which make many objects and no garbage, and never search those."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
