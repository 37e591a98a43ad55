"""Facts about the interpreter that runs this. Others get it as text, so it imports nothing of ours."""

import json
import platform
import sys
from typing import Any

_DISTRIBUTIONS = {
    "tensorflow": ("tensorflow", "tensorflow-cpu", "tf-nightly", "tf-nightly-cpu", "intel-tensorflow"),
    "keras": ("keras", "keras-nightly"),
    "torch": ("torch",),
    "jax": ("jax",),
    "mxnet": ("mxnet",),
    "horovod": ("horovod",),
}
_PACKAGES = ("horovod", "keras", "mlxtend", "ray", "nvidia")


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
    return {
        "python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "platform": f"{sys.implementation.cache_tag}-{platform.machine()}",
        "distributions": distributions,
        "folders": folders,
    }


if __name__ == "__main__":
    sys.path[:] = filter(None, sys.path)  # a folder named `horovod` in the working directory is no package
    print(json.dumps(facts()))
