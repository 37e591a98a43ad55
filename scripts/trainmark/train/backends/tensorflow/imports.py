"""Imports the framework without the plotting and analysis libraries that it loads wherever it finds them."""

import gc
import sys
from importlib import import_module

# They would add a third to the start-up, and their memory to every run's peak.
_UNNEEDED = ("matplotlib", "pandas", "scipy", "sklearn")


def import_framework() -> None:
    hidden = [name for name in _UNNEEDED if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None makes an import fail
    gc.disable()  # an import makes millions of objects, and next to no garbage
    try:
        import_module("tensorflow")
        import_module("keras")
    finally:
        gc.freeze()
        gc.enable()
        for name in hidden:
            del sys.modules[name]
