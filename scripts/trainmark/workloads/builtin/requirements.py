"""Finds the software that built-in training needs, and that a cell's interpreter lacks."""

import re
import shlex

from trainmark import horovod
from trainmark.messages.hf_models import HfMessage
from trainmark.messages.launch import MachineMessage
from trainmark.messages.plan import SkipMessage
from trainmark.schema import catalog
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.launchers import launcher_of
from trainmark.schema.settings import TrainingSettings
from trainmark.system import network
from trainmark.system.interpreter import Interpreter, is_arm
from trainmark.workloads.software import torch_obstacle

_OLDEST_PYTHON = (3, 10)
_OLDEST_TRANSFORMERS = (5, 17)


def missing_software(settings: TrainingSettings) -> Diagnostic | None:
    interpreter = Interpreter.of(settings)
    for_framework = _missing_for_torch if settings.framework == catalog.TORCH else _missing_for_tensorflow
    if missing := for_framework(settings, interpreter):
        return missing
    if (data := settings.dataset_facts) and data.package and not interpreter.package_folder(data.package):
        return SkipMessage.DATASET_PACKAGE_MISSING(dataset=settings.dataset, package=data.package)
    return None


def _missing_for_torch(settings: TrainingSettings, interpreter: Interpreter) -> Diagnostic | None:
    if obstacle := torch_obstacle(interpreter, settings.on_gpu):
        return obstacle
    may_find_another = settings.cluster or settings.setup or interpreter.image
    if settings.mode == "hybrid" and not (may_find_another or horovod.compiler()):
        return SkipMessage.TORCH_COMPILE_NEEDS_COMPILER()
    return missing_transformers(interpreter) if catalog.is_hf(settings.model) else None


def missing_transformers(interpreter: Interpreter) -> Diagnostic | None:
    wanted = "transformers>={}.{}".format(*_OLDEST_TRANSFORMERS)
    install = shlex.join([interpreter.executable, "-m", "pip", "install", wanted])
    if not (found := interpreter.distribution("transformers")):
        return HfMessage.TRANSFORMERS_MISSING(install=install)
    if tuple(map(int, re.findall(r"\d+", found[1])[:2])) < _OLDEST_TRANSFORMERS:
        return HfMessage.TRANSFORMERS_TOO_OLD(version=found[1], install=install)
    return None


def _missing_for_tensorflow(settings: TrainingSettings, interpreter: Interpreter) -> Diagnostic | None:
    versions, launcher = interpreter.versions("tensorflow", "keras"), launcher_of(settings)
    if not {"tensorflow", "keras"} <= versions.keys():
        return SkipMessage.TENSORFLOW_MISSING()
    if tuple(map(int, versions["python"].split("."))) < _OLDEST_PYTHON:
        return SkipMessage.PYTHON_TOO_OLD()
    if versions["keras"].startswith("2.") and not _runs_on_keras_2(settings):
        return SkipMessage.NEEDS_KERAS_3()
    if settings.on_gpu and interpreter.is_cpu_build("tensorflow"):
        return (
            SkipMessage.TENSORFLOW_WITHOUT_CUDA_ON_ARM()
            if is_arm()
            else SkipMessage.TENSORFLOW_WITHOUT_CUDA()
        )
    if launcher.package == "ray" and not interpreter.package_folder("ray"):
        return SkipMessage.RAY_MISSING()
    starts_here = not (settings.strategy_args.ray_address or settings.cluster)
    needs_private_network = launcher.needs_private_network and starts_here and not network.is_switched_off()
    if needs_private_network and not network.can_be_private():
        return MachineMessage.NO_NETWORK_FOR_RAY()
    return None


def _runs_on_keras_2(settings: TrainingSettings) -> bool:
    return (
        settings.mode in ("imperative", "hybrid")
        and settings.strategy in ("single", "horovod")
        and settings.precision == "float32"
        and settings.model_facts.reads == "images"
        and not settings.profile
    )
