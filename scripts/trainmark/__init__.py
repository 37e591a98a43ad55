"""Benchmarks of deep-learning training."""

from importlib import import_module

# Not from typing, whose import would be a third of a warm job's cost.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__version__ = "0.1.0"

_PUBLIC = {"load": "trainmark.api", "snakefile": "trainmark.api", "timed": "trainmark.train.pacing.timed"}


def __getattr__(name: str) -> "Any":
    """Import a public name at its first use, so that runs and workers do not pay for it."""
    if name not in _PUBLIC:
        raise AttributeError(f"module 'trainmark' has no attribute '{name}'")
    return getattr(import_module(_PUBLIC[name]), name)
