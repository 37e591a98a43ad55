"""The CUDA toolkits of a machine, and which of them suits a TensorFlow and the driver."""

import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from trainmark.messages.launch import MachineMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.system import gpus
from trainmark.system.interpreter import Interpreter

_USUAL_PLACE = Path("/usr/local")
_TURING, _CUDNN_FROM_TURING, _CUDNN_FOR_VOLTA = (7, 5), (9, 11), "9.10.2.21"


class Toolkit(NamedTuple):
    home: Path
    version: tuple[int, int]


def toolkits(env: Mapping[str, str]) -> list[Toolkit]:
    """Find the installed toolkits, with those that the variables name first."""
    named = [Path(env[name]) for name in ("HOROVOD_CUDA_HOME", "CUDA_HOME") if name in env]
    compilers = (shutil.which("nvcc", path=folder) for folder in env.get("PATH", "").split(os.pathsep))
    on_path = [Path(nvcc).resolve().parents[1] for nvcc in compilers if nvcc]
    places = [*named, *on_path, _USUAL_PLACE / "cuda", *sorted(_USUAL_PLACE.glob("cuda-*"), reverse=True)]
    found = []
    for home in places:
        # Conda has the headers only under targets/.
        header = next(home.glob("targets/*/include"), home / "include") / "cuda_runtime_api.h"
        number = _search(header, r"#define\s+CUDART_VERSION\s+(\d+)")
        if number and (home / "bin/nvcc").exists():
            found.append(Toolkit(home, (int(number) // 1000, int(number) % 1000 // 10)))
    return found


def tensorflow_cuda_version(interpreter: Interpreter) -> int:
    """Return the major version that TensorFlow was built with, or 0 for a build without CUDA."""
    return int(_built_with(interpreter, r'TF_CUDA_VERSION "(\d+)') or 0)


def fitting_toolkit(interpreter: Interpreter, env: Mapping[str, str]) -> Toolkit | None:
    """Find a toolkit with TensorFlow's major version of CUDA, since Horovod shares TensorFlow's streams."""
    wanted = tensorflow_cuda_version(interpreter)
    if _driver_is_older_than(wanted):
        return None
    return next((toolkit for toolkit in toolkits(env) if toolkit.version[0] == wanted), None)


def why_no_toolkit(interpreter: Interpreter, env: Mapping[str, str]) -> Diagnostic:
    if not (wanted := tensorflow_cuda_version(interpreter)):
        return MachineMessage.NCCL_WITHOUT_CUDA()
    if _driver_is_older_than(wanted):
        return MachineMessage.NCCL_DRIVER_TOO_OLD(cuda=wanted)
    if not (found := toolkits(env)):
        return MachineMessage.NO_CUDA_TOOLKIT(cuda=wanted)
    return MachineMessage.OTHER_CUDA_TOOLKIT(
        cuda=wanted, toolkit=str(found[0].home), found=found[0].version[0]
    )


def card_obstacle(gpu: gpus.Gpu, interpreter: Interpreter) -> str:
    """Say for `trainmark doctor` why TensorFlow cannot train on a GPU. Empty if it can, or may."""
    if not (gpu.capability and (cuda := tensorflow_cuda_version(interpreter))):
        return ""
    if 0 < gpu.driver_cuda < cuda:
        return f"TensorFlow needs CUDA {cuda}, and the NVIDIA driver is older than that. Update the driver"
    shown = "compute capability {}.{}".format(*gpu.capability)
    built = re.findall(r"(\d+)(\d)", _built_with(interpreter, "TF_CUDA_COMPUTE_CAPABILITIES(.*)"))
    if gpu.capability < min(((int(major), int(minor)) for major, minor in built), default=()):
        return f"this TensorFlow has no kernels for {shown}. Use an older one as an environment"
    cudnn = interpreter.packages.get(package := f"nvidia-cudnn-cu{cuda}", "0")
    if gpu.capability < _TURING and tuple(map(int, re.findall(r"\d+", cudnn))) >= _CUDNN_FROM_TURING:
        return f"cuDNN {cudnn} has no kernels for {shown}. Run: pip install {package}=={_CUDNN_FOR_VOLTA}"
    return ""


def _driver_is_older_than(major: int) -> bool:
    """Tell whether the driver is known to be too old. A submit host without GPUs cannot know."""
    return any(0 < gpu.driver_cuda < major for gpu in gpus.installed_gpus())


def _built_with(interpreter: Interpreter, pattern: str) -> str:
    """Search TensorFlow's CUDA header, since the build information of current wheels lacks the versions."""
    folder = interpreter.package_folder("tensorflow")
    return _search(folder / "include/third_party/gpus/cuda/cuda_config.h", pattern) if folder else ""


def _search(file: Path, pattern: str) -> str:
    with suppress(OSError):
        return "".join(re.findall(pattern, file.read_text(errors="replace"))[:1])
    return ""
