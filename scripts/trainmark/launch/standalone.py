"""Commands that replace this process and run outside the workflow: `synthetic` and `horovodrun`."""

import json
import os
import subprocess
import sys
from typing import Any, NoReturn

from trainmark.common import horovod, machine, software
from trainmark.common.choices import one_of
from trainmark.common.errors import UserError
from trainmark.launch import tuning
from trainmark.launch.placement import place
from trainmark.launch.process import resource_environment
from trainmark.train import catalog

# How horovodrun, Open MPI and MPICH tell a process its rank on this host, and the number of those.
_LOCAL_RANK_VARIABLES = [
    ("HOROVOD_LOCAL_RANK", "HOROVOD_LOCAL_SIZE"),
    ("OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
]
_IMAGE_SIZE = 224


def exec_horovodrun(arguments: list[str]) -> NoReturn:
    transport = horovod.planned_transport({"device": "gpu" if machine.usable_gpus() else "cpu"})
    wanted = horovod.find(transport=transport)
    if wanted.needs_build and subprocess.call(
        [sys.executable, "-P", "-m", "trainmark.prepare", "horovod", transport]
    ):
        raise SystemExit(1)
    if wanted.folder and not any(argument in ("--gloo", "--mpi") for argument in arguments):
        arguments = ["--gloo", *arguments]  # or it would depend on which of our builds is in the cache
    _exec("horovod.runner.launch", arguments, wanted.search_paths(os.environ))


def exec_synthetic(
    model: str, batch_size: int, fp16_allreduce: bool, use_gpu: bool, tuned: bool, **counts: int
) -> NoReturn:
    launched = next((names for names in _LOCAL_RANK_VARIABLES if names[0] in os.environ), None)
    rank, ranks = (int(os.environ[name]) for name in launched) if launched else (0, 1)
    if not software.OURS.distribution("tensorflow"):
        raise UserError("TensorFlow is not installed. Install trainmark with its cpu or cuda extra.")
    gpus = machine.usable_gpus() if use_gpu and not software.OURS.tensorflow_is_cpu_build else []
    if 0 < len(gpus) < ranks:
        raise UserError(
            f"{ranks} ranks on this host cannot share {len(gpus)} GPUs. Start fewer, or pass --no-cuda."
        )
    cores = machine.usable_cores()
    # mpirun may have given this rank its own cores already.
    is_bound = "OMPI_MCA_orte_bound_at_launch" in os.environ
    settings: dict[str, Any] = {
        "model": _image_model(model),
        "dataset": catalog.SYNTHETIC,
        "image_size": _IMAGE_SIZE,
        "batch_size": batch_size,
        "mode": "hybrid",
        "strategy": "horovod" if launched else "single",
        "fp16_allreduce": fp16_allreduce,
        "optimizer": "sgd",
        "learning_rate": catalog.OPTIMIZERS["sgd"],
        "precision": "float32",
        "tf32": True,
        "device": "gpu" if gpus else "cpu",
        "workers": ranks,
        "threads": len(cores) if is_bound else max(1, len(cores) // ranks),
        "tuning": {} if tuned else False,
    }
    if rank == 0:
        described = ", ".join(f"{name} ({what})" for name, what in tuning.in_effect(settings).items())
        print(f"Tuning: {described or 'none'}", file=sys.stderr, flush=True)
    slot = place(settings, cores, gpus)[0][rank]
    if machine.CAN_PIN:
        os.sched_setaffinity(0, slot.cores)
    env = (
        resource_environment(settings, slot) | tuning.environment(settings) | {"KERAS_BACKEND": "tensorflow"}
    )
    if launched:
        transport = horovod.planned_transport(settings) if launched[0].startswith("HOROVOD") else "mpi"
        if (wanted := horovod.find(transport=transport, device=settings["device"])).needs_build:
            raise UserError(
                f"Horovod is not built for this yet. Run `python -m trainmark.prepare horovod {transport}`."
            )
        env |= wanted.search_paths(os.environ)
    _exec("trainmark.train.synthetic", [json.dumps({"settings": settings, **counts})], env)


def _image_model(name: str) -> str:
    built_in = [name for name, model in catalog.MODELS.items() if model.reads == "images"]
    try:
        return one_of([*built_in, *software.keras_applications()])(name)
    except ValueError as error:
        raise UserError(f"--model: {error}") from None


def _exec(module: str, arguments: list[str], env: dict[str, str]) -> NoReturn:
    os.execve(sys.executable, [sys.executable, "-P", "-m", module, *arguments], os.environ | env)
