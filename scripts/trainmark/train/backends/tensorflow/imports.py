"""Imports the framework without the plotting and analysis libraries that it loads wherever it finds them."""

import sys

from trainmark.train.backends.shared.imports import import_without_collecting

# They would add a third to the start-up, and their memory to every run's peak.
_UNNEEDED = ("matplotlib", "pandas", "scipy", "sklearn")


def import_framework() -> None:
    hidden = [name for name in _UNNEEDED if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None makes an import fail
    try:
        import_without_collecting("tensorflow", "keras")
    finally:
        for name in hidden:
            del sys.modules[name]
