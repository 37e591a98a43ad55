"""Imports a framework as quickly as it can be."""

import gc
from importlib import import_module


def import_without_collecting(*modules: str) -> None:
    """Import with the garbage collector off: an import makes millions of objects, and next to no garbage."""
    gc.disable()
    try:
        for module in modules:
            import_module(module)
    finally:
        gc.freeze()
        gc.enable()
