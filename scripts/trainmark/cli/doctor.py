"""`trainmark doctor`: what this machine can run, and the remedy for what it cannot."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress

from trainmark import horovod
from trainmark.plan.conformance import plan_checks
from trainmark.plan.target import ThisMachine
from trainmark.provenance.horovod_scripts import keras_3_obstacle
from trainmark.report.terminal.table import table_text
from trainmark.schema import catalog
from trainmark.schema.diagnostic import Diagnostic
from trainmark.system import cuda, datasets, listening, machine
from trainmark.system.file_contents import file_digest
from trainmark.system.gpus import usable_gpus
from trainmark.system.images import apptainer
from trainmark.system.interpreter import OURS
from trainmark.system.terminal import exit_on_user_error
from trainmark.workloads.software import torch_obstacle

# A subject, whether it is usable, and what was found or what to do.
Finding = tuple[str, bool, str | Diagnostic]
_SRUN_SECONDS = 10


def doctor() -> None:
    """Show what this machine can run, and the remedy for what it cannot."""
    with exit_on_user_error():
        print(examine())


def examine() -> str:
    findings = [
        *_hardware(),
        *_software(),
        _pytorch(),
        *_strategies(),
        _scheduler(),
        _apptainer(),
        *_pyxis(),
        *map(_dataset, catalog.DATASETS),
    ]
    return table_text([("ok" if fine else "--", subject, str(text)) for subject, fine, text in findings])


def _hardware() -> Iterator[Finding]:
    gpus = usable_gpus()
    hardware = machine.describe_hardware(gpus)
    yield ("cores", True, f"{hardware['cores']} usable of {hardware['cpu']}, {hardware['memory_gib']} GiB")
    yield ("pinning", machine.CAN_PIN, "each worker gets its own cores" if machine.CAN_PIN else "needs Linux")
    found = f"{len(gpus)} of {hardware['gpu']}, driver {hardware['driver']}"
    yield (
        "GPUs",
        bool(gpus),
        found if gpus else "none. Check nvidia-smi and CUDA_VISIBLE_DEVICES, or use a cluster",
    )
    for model, gpu in {gpu.model: gpu for gpu in gpus}.items():
        if obstacle := cuda.card_obstacle(gpu, OURS):
            yield model, False, obstacle


def _software() -> Iterator[Finding]:
    versions = ", ".join(" ".join(pair) for pair in OURS.versions().items())
    if not OURS.distribution("tensorflow"):
        yield "TensorFlow", False, "missing. Install trainmark with its cpu or cuda extra"
    elif OURS.is_cpu_build("tensorflow") and usable_gpus():
        yield "TensorFlow", False, "the CPU build, beside GPUs. Set up with make TENSORFLOW=cuda"
    else:
        yield ("TensorFlow", True, f"{versions}, CPU build" if OURS.is_cpu_build("tensorflow") else versions)
    compiler = horovod.compiler()
    yield "C++ compiler", bool(compiler), compiler or "none. Debian, Ubuntu: apt install g++ make"
    yield _servers()
    for transport in catalog.TRANSPORTS:
        found = horovod.find(transport=transport)
        state = (
            "will be built on first use"
            if found.needs_build
            else f"{found.version} in {found.folder or 'this environment'}"
        )
        yield f"Horovod with {transport}", not found.obstacle, found.obstacle or state
    if obstacle := keras_3_obstacle(OURS.versions()):
        yield "your Horovod scripts", False, obstacle


def _servers() -> Finding:
    if listening.library():
        return ("servers", True, "listen on loopback, or on the one interface of a run on several nodes")
    return (
        "servers",
        False,
        listening.library_obstacle() or "those of TensorFlow and MPI listen on every interface",
    )


def _pytorch() -> Finding:
    obstacle = torch_obstacle(OURS, on_gpu=bool(usable_gpus()))
    return "PyTorch", not obstacle, obstacle or f"torch {OURS.versions()['torch']}"


def _strategies() -> Iterator[Finding]:
    for planned in plan_checks(ThisMachine()):
        if planned.benchmark in catalog.STRATEGIES:
            yield (f"strategy {planned.benchmark}", not planned.skip_reason, planned.skip_reason or "can run")


def _scheduler() -> Finding:
    for command, name, profile in (
        ("sbatch", "Slurm", "slurm"),
        ("qsub", "PBS", "generic"),
        ("bsub", "LSF", "generic"),
    ):
        if shutil.which(command):
            return "scheduler", True, f"{name}. Use --profile profiles/{profile}"
    return (
        "scheduler",
        False,
        "none, so runs stay on this machine. For more nodes, run on a cluster's login node",
    )


def _apptainer() -> Finding:
    if not shutil.which("apptainer"):
        return "Apptainer", False, "not on PATH. For an environment's image, load its module or install it"
    if error := apptainer.why_broken():
        return "Apptainer", False, f"cannot start a container ({error}). It needs user namespaces, or setuid"
    return "Apptainer", True, "starts containers"


def _pyxis() -> Iterator[Finding]:
    if shutil.which("srun"):
        with suppress(subprocess.TimeoutExpired):
            options = subprocess.run(["srun", "--help"], capture_output=True, timeout=_SRUN_SECONDS).stdout
            has_it = b"--container-image" in options
            yield (
                "pyxis",
                has_it,
                "srun has it" if has_it else "srun lacks it here. Use Apptainer for an image",
            )


def _dataset(name: str) -> Finding:
    data, folder, subject = catalog.DATASETS[name], datasets.cache_folder(name), f"data set {name}"
    if data.package:
        is_there = bool(OURS.package_folder(data.package))
        return (
            subject,
            is_there,
            f"comes with {data.package}" if is_there else f"pip install {data.package}",
        )
    lacking = [
        f
        for f, checksum in data.files.items()
        if not (folder / f).is_file() or file_digest(folder / f) != checksum
    ]
    remedy = f"fetched on first use. Offline, put {', '.join(lacking)} into {folder}, or set data_path"
    return subject, not lacking, remedy if lacking else f"in {folder}"
