"""`trainmark synthetic`: becomes one worker, outside the workflow."""

import json
import os
import sys
from typing import Annotated, NoReturn

import typer

from trainmark import horovod
from trainmark.config.choices import one_of
from trainmark.launch import tuning
from trainmark.launch.placement import place
from trainmark.launch.process import resource_environment
from trainmark.messages.errors import UserError
from trainmark.schema import catalog
from trainmark.schema.settings import TrainingSettings
from trainmark.schema.settings_data import to_stored
from trainmark.system import interpreter, machine
from trainmark.system.gpus import usable_gpus
from trainmark.system.terminal import exit_on_user_error

# How horovodrun, Open MPI and MPICH tell a process its rank on this host, and the number of those.
_LOCAL_RANK_VARIABLES = [
    ("HOROVOD_LOCAL_RANK", "HOROVOD_LOCAL_SIZE"),
    ("OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
]
_IMAGE_SIZE = 224


def synthetic(
    model: Annotated[
        str, typer.Option(help="A built-in image model, or one of keras.applications.")
    ] = "ResNet50",
    batch_size: Annotated[int, typer.Option(min=1, help="The images in one worker's batch.")] = 32,
    fp16_allreduce: Annotated[
        bool, typer.Option("--fp16-allreduce", help="Send gradients as float16.")
    ] = False,
    num_warmup_batches: Annotated[
        int, typer.Option(min=0, help="The batches before the timing starts.")
    ] = 10,
    num_batches_per_iter: Annotated[
        int, typer.Option(min=1, help="The batches in each timed iteration.")
    ] = 10,
    num_iters: Annotated[int, typer.Option(min=1, help="The number of timed iterations.")] = 10,
    no_cuda: Annotated[bool, typer.Option("--no-cuda", help="Use no GPU.")] = False,
    no_tuning: Annotated[
        bool, typer.Option("--no-tuning", help="Keep the defaults of TensorFlow and Horovod, and do not pin.")
    ] = False,
) -> None:
    """Run Horovod's synthetic benchmark, ported to Keras 3, alone or under horovodrun."""
    counts = {"warmup": num_warmup_batches, "batches_per_iter": num_batches_per_iter, "iters": num_iters}
    with exit_on_user_error():
        exec_synthetic(model, batch_size, fp16_allreduce, use_gpu=not no_cuda, tuned=not no_tuning, **counts)


def exec_synthetic(
    model: str, batch_size: int, fp16_allreduce: bool, use_gpu: bool, tuned: bool, **counts: int
) -> NoReturn:
    launched = next((names for names in _LOCAL_RANK_VARIABLES if names[0] in os.environ), None)
    rank, ranks = (int(os.environ[name]) for name in launched) if launched else (0, 1)
    if not interpreter.OURS.distribution("tensorflow"):
        raise UserError("TensorFlow is not installed. Install trainmark with its cpu or cuda extra.")
    gpus = usable_gpus() if use_gpu and not interpreter.OURS.is_cpu_build("tensorflow") else []
    if 0 < len(gpus) < ranks:
        raise UserError(
            f"{ranks} ranks on this host cannot share {len(gpus)} GPUs. Start fewer, or pass --no-cuda."
        )
    cores = machine.usable_cores()
    # mpirun may have given this rank its own cores already.
    is_bound = "OMPI_MCA_orte_bound_at_launch" in os.environ
    settings = TrainingSettings(
        model=_image_model(model),
        image_size=_IMAGE_SIZE,
        batch_size=batch_size,
        strategy="horovod" if launched else "single",
        fp16_allreduce=fp16_allreduce,
        optimizer="sgd",
        device="gpu" if gpus else "cpu",
        workers=ranks,
        threads=len(cores) if is_bound else max(1, len(cores) // ranks),
        tuning={} if tuned else False,
    )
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
        if (wanted := horovod.find(settings, transport)).needs_build:
            raise UserError(
                f"Horovod is not built for this yet. Run `python -m trainmark.prepare horovod {transport}`."
            )
        env |= wanted.search_paths(os.environ)
    orders = json.dumps({"stored": to_stored(settings), **counts})
    os.execve(
        sys.executable,
        [sys.executable, "-P", "-m", "trainmark.train.backends.tensorflow.synthetic", orders],
        os.environ | env,
    )


def _image_model(name: str) -> str:
    built_in = [name for name, model in catalog.MODELS.items() if model.reads == "images"]
    try:
        return one_of([*built_in, *interpreter.keras_applications()])(name)
    except ValueError as error:
        raise UserError(f"--model: {error}") from None
