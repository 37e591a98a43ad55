"""Waits for a script to import a framework, and then installs the hook that times its steps.

startup/sitecustomize.py loads this by its path. Until a framework is imported, it imports nothing itself.
"""

import os
import sys

# Not from typing, which every process of a command would then import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# It is set under `timed: true`, and holds the folder that must be first on PYTHONPATH.
VARIABLE = "TRAINMARK_WATCH"
_HOOKS_FOLDER = os.path.dirname(os.path.abspath(__file__))
STARTUP_FOLDER = os.path.join(_HOOKS_FOLDER, "startup")

_PACKAGE_FOLDER = os.path.dirname(os.path.dirname(_HOOKS_FOLDER))
# For each framework, the module whose `install()` is called after its import.
_HOOKS = {
    "torch": "trainmark.train.hooks.pytorch",
    "keras": "trainmark.train.hooks.keras_fit",
    "tf_keras": "trainmark.train.hooks.keras_fit",
}


def watch() -> None:
    """Install each framework's hook as soon as the framework has been imported."""
    sys.meta_path.insert(0, _Finder())
    for name in _HOOKS.keys() & sys.modules.keys():  # a .pth file may have imported it
        _install_hook(name)


class _Finder:
    def __init__(self) -> None:
        self._is_searching = False

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name == "trainmark":  # the hooks must be those of the runner, whatever the search path holds
            from importlib.util import spec_from_file_location

            return spec_from_file_location(name, os.path.join(_PACKAGE_FOLDER, "__init__.py"))
        if name not in _HOOKS or self._is_searching:
            return None
        self._is_searching = True  # another import hook may ask all finders, as this one does
        try:
            specs = (
                each.find_spec(name, path, target) for each in sys.meta_path if hasattr(each, "find_spec")
            )
            spec = next(filter(None, specs), None)
        finally:
            self._is_searching = False
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    """Stands in for a framework's loader, since a library may look for a framework and never import it."""

    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _install_hook(module.__name__)


def _install_hook(framework: str) -> None:
    """Install the hook, or say why that failed. The process may need the framework for other things."""
    from importlib import import_module

    try:
        import_module(_HOOKS[framework]).install()
    except Exception as error:  # noqa: BLE001 (any version of the framework may be installed)
        sys.stderr.write(f"trainmark cannot watch the steps of this {framework}: {error!r}\n")
