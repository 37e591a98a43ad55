"""Starts our hooks in each Python process of a command, which has this folder first on its PYTHONPATH.

The folder holds nothing else, so that it hides none of the user's modules.
"""

import os
import sys
from importlib import import_module

_FOLDER = os.path.dirname(os.path.abspath(__file__))


def _start_hook(name):  # type: (str) -> None
    """Load a hook by its path, since the interpreter may have no trainmark, or another one."""
    from importlib.machinery import SourceFileLoader

    loader = SourceFileLoader("_trainmark_" + name, os.path.join(_FOLDER, os.pardir, name + ".py"))
    hook = type(sys)(loader.name)
    hook.__file__ = loader.path
    loader.exec_module(hook)
    hook.watch()


def _run_hidden_sitecustomize():  # type: () -> None
    """Import the user's or the distribution's module of this name, since Python imports only the first."""
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _FOLDER]
    ours = sys.modules.pop(__name__)
    try:
        import_module(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


if hasattr(sys, "addaudithook"):  # a command may also start an older Python
    _start_hook("loaded")
    if os.environ.get("TRAINMARK_WATCH"):
        _start_hook("watch")
    _run_hidden_sitecustomize()
