"""What several kinds of benchmark need to know about our training loop, Horovod and PyTorch."""

import re
import shlex

from trainmark import horovod
from trainmark.messages.plan import SkipMessage
from trainmark.schema import catalog
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.settings import Settings
from trainmark.system import cuda
from trainmark.system.interpreter import Interpreter

_OLDEST_TORCH, _TESTED_TORCH = (2, 11), "2.13.0"


def loop_revision(framework: str) -> int:
    return catalog.LOOP_REVISION + catalog.BACKEND_REVISIONS[framework]


def horovod_versions(settings: Settings) -> dict[str, str]:
    transport = horovod.planned_transport(settings)
    planned = horovod.find(settings, transport)
    versions = {"horovod": planned.version, "transport": transport}
    if transport == "nccl" and "gloo" not in planned.transports:
        versions["controller"] = "mpi"
    return versions


def torch_obstacle(interpreter: Interpreter, on_gpu: bool) -> Diagnostic | None:
    install = f"{shlex.quote(interpreter.executable)} -m pip install torch=={_TESTED_TORCH}"
    if not (found := interpreter.distribution("torch")):
        if on_gpu and cuda.tensorflow_cuda_version(interpreter):
            return SkipMessage.TORCH_MISSING_BESIDE_TENSORFLOW(install=install)
        return SkipMessage.TORCH_MISSING(install=install)
    if tuple(map(int, re.findall(r"\d+", found[1])[:2])) < _OLDEST_TORCH:
        return SkipMessage.TORCH_TOO_OLD(version=found[1], install=install)
    if on_gpu and interpreter.is_cpu_build("torch"):
        return SkipMessage.TORCH_WITHOUT_CUDA()
    return None
