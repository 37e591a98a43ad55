"""Describes the interpreter that runs it. Others get it as text, so it imports nothing of ours."""

import json
import platform
import re
import site
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

_DISTRIBUTIONS = {
    "tensorflow": ("tensorflow", "tensorflow-cpu", "tf-nightly", "tf-nightly-cpu", "intel-tensorflow"),
    "keras": ("keras", "keras-nightly"),
    "torch": ("torch",),
    "jax": ("jax",),
    "mxnet": ("mxnet",),
    "horovod": ("horovod",),
}
# Only the cells that ask for one of these by name have its version in their ids.
_LIBRARIES = ("transformers",)
_PACKAGES = ("horovod", "keras", "mlxtend", "ray", "nvidia", "tensorflow", "torch")


def facts() -> "dict[str, Any]":
    from importlib import metadata, util  # slow, and every run loads this module

    distributions, folders = {}, {}
    for framework, names in _DISTRIBUTIONS.items():
        for name in reversed(names):
            for found in list(metadata.distributions(name=name))[:1]:
                distributions[framework] = name, found.version
    for package in _PACKAGES:
        if (spec := util.find_spec(package)) and spec.submodule_search_locations:
            folders[package] = next(iter(spec.submodule_search_locations))
    torch_build = ""
    with suppress(OSError, KeyError):
        torch_build = Path(folders["torch"], "version.py").read_text()
    # Not sys.path, which depends on how this process was started.
    sites = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    sites += site.getsitepackages()
    return {
        "python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "platform": f"{sys.implementation.cache_tag}-{platform.machine()}",
        "distributions": distributions,
        "libraries": {
            name: (name, found.version)
            for name in _LIBRARIES
            for found in list(metadata.distributions(name=name))[:1]
        },
        "folders": folders,
        "torch_build": torch_build,
        "sites": sites,
        "packages": packages(sites),
        "editable": sorted({folder for each in sites for folder in _editable_folders(Path(each))}),
    }


def packages(folders: "Iterable[str]") -> "dict[str, str]":
    """Return each package's version, from the name of its metadata folder. Reading each would be slow."""
    found: dict[str, str] = {}
    for folder in folders:
        with suppress(OSError):
            for path in sorted(Path(folder).glob("*-info")):
                version = path.stem.partition("-")[2]
                with suppress(OSError):
                    text = "" if version else (path / "PKG-INFO").read_text(errors="replace")
                    version = version or "".join(re.findall(r"^Version: (\S+)", text, re.MULTILINE)[:1])
                found.setdefault(package_name(path), version or "installed")
    return found


def package_name(metadata_folder: Path) -> str:
    return metadata_folder.stem.partition("-")[0].lower().replace("_", "-")


def is_framework(package: str) -> bool:
    """Tell whether a package is a framework, or a build for other hardware such as tensorflow-rocm."""
    return bool(re.fullmatch(r"(tensorflow|mxnet)-(gpu|rocm|cu\d+)|jaxlib|tf-keras", package)) or any(
        package in names for names in _DISTRIBUTIONS.values()
    )


def _editable_folders(site_folder: Path) -> "list[str]":
    """Return the folders of the packages that were installed with `pip install -e`."""
    found = []
    with suppress(OSError, ValueError):
        for path in site_folder.glob("*.pth"):
            found += [line for line in path.read_text().splitlines() if line.startswith("/")]
        for path in site_folder.glob("__editable__*_finder.py"):
            mapping = "".join(re.findall(r"^MAPPING\b.*", path.read_text(), re.MULTILINE))
            found += [str(Path(each).parent) for each in re.findall(r"'(/[^']+)'", mapping)]
    return found


if __name__ == "__main__":
    sys.path[:] = filter(None, sys.path)  # a folder named `horovod` in the working directory is no package
    print(json.dumps(facts()))
