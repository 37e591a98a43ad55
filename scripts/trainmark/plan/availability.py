"""Why a cell cannot run here, with the remedy."""

import shutil

from trainmark.plan.impossible import why_impossible
from trainmark.plan.target import Target
from trainmark.schema import catalog
from trainmark.schema.spec import Spec
from trainmark.system import horovod, network
from trainmark.system.interpreter import Interpreter

_OLDEST_PYTHON = (3, 10)


def skip_reason(spec: Spec, target: Target) -> str:
    settings, nodes = spec.settings, spec.settings.get("nodes", 1)
    if spec.is_training and (reason := why_impossible(settings)):
        return reason
    if settings["workers"] % nodes:
        return f"{settings['workers']} workers do not divide among {nodes} nodes. Exclude this pair"
    if target.gpus is not None:
        if nodes > 1:
            return f"needs {nodes} nodes. Run it with a cluster profile, such as --profile profiles/slurm"
        if (needed := catalog.gpus_needed(settings)) > (present := len(target.gpus)):
            return (
                f"needs {needed} GPU{'s' * (needed > 1)}, and this machine has {present or 'none'}. "
                "Run it on one that has enough"
            )
    interpreter = Interpreter.of(settings)
    if interpreter.obstacle:
        return f"its environment does not start ({interpreter.obstacle}). Check its python and prefix"
    if spec.is_training and (reason := _missing_for_training(spec, interpreter, target)):
        return reason
    if spec.software.get("transport") == "mpi" and not (target.is_cluster or shutil.which("mpirun")):
        return "transport mpi needs mpirun. Install Open MPI (Debian, Ubuntu: apt install libopenmpi-dev)"
    return horovod.for_run(spec).obstacle if spec.uses_horovod else ""


def dataset_to_fetch(settings: catalog.Settings) -> str:
    data = catalog.DATASETS.get(settings.get("dataset", ""))
    return settings["dataset"] if data and data.files and "data_path" not in settings else ""


def _missing_for_training(spec: Spec, interpreter: Interpreter, target: Target) -> str:
    settings, data = spec.settings, catalog.DATASETS.get(spec.settings["dataset"])
    if not {"tensorflow", "keras"} <= spec.software.keys():
        return "TensorFlow and Keras are not both installed. Install trainmark with its cpu or cuda extra"
    if tuple(map(int, spec.software["python"].split("."))) < _OLDEST_PYTHON:
        return "built-in training needs Python 3.10 or later. Choose another environment"
    if spec.software["keras"].startswith("2.") and not _runs_on_keras_2(settings):
        return (
            "Keras 2 has only the modes imperative and hybrid and the strategies single and horovod, "
            "in float32, with built-in image models and without a profile. Use Keras 3 for the rest"
        )
    if settings["device"] == "gpu" and interpreter.tensorflow_is_cpu_build:
        return (
            "the installed TensorFlow is the CPU build. Set up with make TENSORFLOW=cuda, or replace "
            "tensorflow-cpu with tensorflow[and-cuda]"
        )
    if data and data.package and not interpreter.package_folder(data.package):
        return f"{settings['dataset']} comes with the {data.package} package. Install that with pip"
    if settings["strategy"] == "horovod_ray":
        if not interpreter.package_folder("ray"):
            return "Ray is not installed. Install trainmark with its ray extra"
        is_private = "ray_address" not in settings.get("strategy_args", {})
        if is_private and not (target.is_cluster or network.is_switched_off() or network.can_be_private()):
            return network.RAY_OBSTACLE
    return ""


def _runs_on_keras_2(settings: catalog.Settings) -> bool:
    return (
        settings["mode"] in ("imperative", "hybrid")
        and settings["strategy"] in ("single", "horovod")
        and settings["precision"] == "float32"
        and catalog.model_named(settings["model"]).reads == "images"
        and "profile" not in settings
    )
