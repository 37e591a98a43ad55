"""The frameworks of this interpreter, found without importing them."""

import re
import sys
from functools import cache
from importlib import metadata, util
from pathlib import Path

_DISTRIBUTIONS = {
    "tensorflow": ("tensorflow", "tensorflow-cpu", "tf-nightly", "tf-nightly-cpu", "intel-tensorflow"),
    "keras": ("keras", "keras-nightly"),
    "torch": ("torch",),
    "jax": ("jax",),
    "mxnet": ("mxnet",),
    "horovod": ("horovod",),
}


@cache
def distribution(framework: str) -> tuple[str, str] | None:
    """The name and version of the package that provides a framework."""
    for name in _DISTRIBUTIONS[framework]:
        try:
            return name, metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return None


def versions(*frameworks: str) -> dict[str, str]:
    """Python and the named frameworks, or all known ones, as far as they are installed."""
    found = {name: distribution(name) for name in frameworks or _DISTRIBUTIONS}
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return {"python": python} | {name: package[1] for name, package in found.items() if package}


def tensorflow_is_cpu_build() -> bool:
    package = distribution("tensorflow")
    return package is not None and package[0].endswith("-cpu")


def package_folder(name: str) -> Path | None:
    found = util.find_spec(name)
    return Path(found.origin).parent if found and found.origin else None


@cache
def keras_applications() -> list[str]:
    folder = package_folder("keras")
    index = folder / "applications" / "__init__.py" if folder else None
    return re.findall(r" as ([A-Z]\w+)", index.read_text()) if index and index.exists() else []
