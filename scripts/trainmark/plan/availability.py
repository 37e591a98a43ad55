"""Why a cell cannot run here, with the remedy."""

import re
import shlex
import shutil

from trainmark import horovod
from trainmark.plan.impossible import why_impossible
from trainmark.plan.target import Target
from trainmark.schema import catalog
from trainmark.schema.settings import TrainingSettings
from trainmark.schema.spec import Spec
from trainmark.system import cuda, listening, network
from trainmark.system.interpreter import Interpreter

_OLDEST_PYTHON = (3, 10)
_OLDEST_TORCH, _TESTED_TORCH = (2, 11), "2.13.0"


def skip_reason(spec: Spec, target: Target) -> str:
    settings, interpreter = spec.settings, Interpreter.of(spec.settings)
    if spec.training and (reason := why_impossible(spec.training)):
        return reason
    if settings.workers % settings.nodes:
        return f"{settings.workers} workers do not divide among {settings.nodes} nodes. Exclude this pair"
    if reason := target.obstacle(spec):
        return reason
    if interpreter.obstacle:
        return f"its environment does not start ({interpreter.obstacle}). Check its python and prefix"
    if spec.training and (reason := _missing_for_training(spec.training, spec.software, interpreter)):
        return reason
    if spec.command and spec.command.launcher == "torchrun" and "torch" not in spec.software:
        return torch_obstacle(interpreter, settings.on_gpu)
    if spec.needs_mpirun and not (settings.cluster or shutil.which("mpirun")):
        return "this Horovod needs mpirun. Install Open MPI (Debian, Ubuntu: apt install libopenmpi-dev)"
    return (horovod.for_run(spec).obstacle if spec.uses_horovod else "") or listening.obstacle(spec)


def dataset_to_fetch(spec: Spec) -> str:
    training = spec.training
    is_needed = (
        training and training.dataset_facts and training.dataset_facts.files and not training.data_path
    )
    return training.dataset if training and is_needed else ""


def torch_obstacle(interpreter: Interpreter, on_gpu: bool) -> str:
    install = f"{shlex.quote(interpreter.executable)} -m pip install torch=={_TESTED_TORCH}"
    if not (found := interpreter.distribution("torch")):
        has_other_cuda = on_gpu and cuda.tensorflows_cuda(interpreter)
        apart = ". Its CUDA libraries can overwrite TensorFlow's, so better give it an environment"
        return f"PyTorch is not installed. Run: {install}{apart if has_other_cuda else ''}"
    if tuple(map(int, re.findall(r"\d+", found[1])[:2])) < _OLDEST_TORCH:
        return f"PyTorch {found[1]} is too old. Run: {install}"
    if on_gpu and interpreter.is_cpu_build("torch"):
        return "the installed PyTorch is the CPU build. Install one with CUDA, or use device: cpu"
    return ""


def _missing_for_training(
    settings: TrainingSettings, software: dict[str, str], interpreter: Interpreter
) -> str:
    data = settings.dataset_facts
    if settings.framework == catalog.TORCH:
        reason = torch_obstacle(interpreter, settings.on_gpu)
        if (
            not reason
            and settings.mode == "hybrid"
            and not (settings.cluster or settings.setup or horovod.compiler())
        ):
            reason = "torch.compile needs a C++ compiler. Install one (Debian, Ubuntu: apt install g++)"
    else:
        reason = _missing_for_tensorflow(settings, software, interpreter)
    if not reason and data and data.package and not interpreter.package_folder(data.package):
        return f"{settings.dataset} comes with the {data.package} package. Install that with pip"
    return reason


def _missing_for_tensorflow(
    settings: TrainingSettings, software: dict[str, str], interpreter: Interpreter
) -> str:
    if not {"tensorflow", "keras"} <= software.keys():
        return "TensorFlow and Keras are not both installed. Install trainmark with its cpu or cuda extra"
    if tuple(map(int, software["python"].split("."))) < _OLDEST_PYTHON:
        return "built-in training needs Python 3.10 or later. Choose another environment"
    if software["keras"].startswith("2.") and not _runs_on_keras_2(settings):
        return (
            "Keras 2 has only the modes imperative and hybrid and the strategies single and horovod, "
            "in float32, with built-in image models and without a profile. Use Keras 3 for the rest"
        )
    if settings.on_gpu and interpreter.is_cpu_build("tensorflow"):
        return (
            "the installed TensorFlow is the CPU build. Set up with make TENSORFLOW=cuda, or replace "
            "tensorflow-cpu with tensorflow[and-cuda]"
        )
    if settings.strategy == "horovod_ray":
        if not interpreter.package_folder("ray"):
            return "Ray is not installed. Install trainmark with its ray extra"
        is_private = not settings.strategy_args.ray_address
        if is_private and not (settings.cluster or network.is_switched_off() or network.can_be_private()):
            return network.RAY_OBSTACLE
    return ""


def _runs_on_keras_2(settings: TrainingSettings) -> bool:
    return (
        settings.mode in ("imperative", "hybrid")
        and settings.strategy in ("single", "horovod")
        and settings.precision == "float32"
        and settings.model_facts.reads == "images"
        and not settings.profile
    )
