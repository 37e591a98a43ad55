"""Starts a container with pyxis, as a step of this node's Slurm job, for a run's processes to join.

What srun starts hangs below Slurm's daemon, where the runner could not pin, pause or measure it. So the step
only holds the container open, and the processes enter its namespaces, as `enroot exec` does.
"""

import os
import re
import select
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from trainmark.launch.remote import srun
from trainmark.messages.errors import UserError
from trainmark.messages.images import ImageMessage
from trainmark.system.images import Image, sharing

HELPERS = ("srun",)
# The step ends with its input, and so with this process, however that ends.
_HOLD = 'echo "holding $$"; read -r _'
_OF_A_STEP = re.compile(r"(SLURMD?|SRUN|PMIX?)_\w+|TMPDIR")
_NAMESPACES = {"user": "--user", "mnt": "--mount"}
_POLL_SECONDS = 0.2
_END_SECONDS = 10


@dataclass(frozen=True)
class Container:
    # The start of a command line that runs the rest inside.
    command: list[str]
    # The variables that the image sets.
    env: dict[str, str]


@contextmanager
def container(
    image: Image, paths: list[Path], on_gpu: bool, gives_up: Callable[[], bool]
) -> Iterator[Container]:
    if "SLURM_JOB_ID" not in os.environ:
        raise UserError(str(ImageMessage.PYXIS_NEEDS_SLURM(image=image.name)))
    env = dict(os.environ)
    # Enroot brings in the driver by these. Each rank's CUDA_VISIBLE_DEVICES then chooses its GPUs.
    env["NVIDIA_VISIBLE_DEVICES"] = "all" if on_gpu else "void"
    env.setdefault("NVIDIA_DRIVER_CAPABILITIES", "compute,utility")
    passed = {
        name: value
        for name, value in env.items()
        if name.isidentifier() and name not in (*sharing.HOSTS_OWN, "PATH") and not _OF_A_STEP.fullmatch(name)
    }
    command = [*_srun(image, paths, on_gpu), f"--export={','.join(passed)}", "/bin/sh", "-c", _HOLD]
    with tempfile.TemporaryFile() as errors:
        step = subprocess.Popen(
            command, env=env, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors
        )
        try:
            if not (holder := _holder(step, gives_up)):
                errors.seek(0)
                cause = "it was still starting" if gives_up() else _cause(errors.read())
                host = socket.gethostname()
                raise UserError(
                    str(ImageMessage.PYXIS_DOES_NOT_START(image=image.name, host=host, error=cause))
                )
            yield Container(_entering(holder), _variables_of_image(holder, passed))
        finally:
            assert step.stdin and step.stdout
            step.stdin.close()
            step.stdout.close()
            with suppress(subprocess.TimeoutExpired):
                step.wait(0 if gives_up() else _END_SECONDS)
            step.terminate()


def _srun(image: Image, paths: list[Path], on_gpu: bool) -> list[str]:
    node = os.environ.get("SLURMD_NODENAME", socket.gethostname())
    gpus = int(os.environ.get("SLURM_GPUS_ON_NODE", 0)) if on_gpu else 0
    return [
        *(*srun.step([node], [gpus]), "--ntasks=1", "--mpi=none"),
        f"--container-image={image.name.removeprefix('docker://') if image.is_in_registry else image.path}",
        f"--container-mounts={','.join(f'{path}:{path}' for path in paths)}",
        f"--container-workdir={Path.cwd()}",
        # The home folder is among the mounts, under the name that it has for this user.
        *("--no-container-mount-home", "--no-container-remap-root"),
    ]


def _holder(step: "subprocess.Popen[bytes]", gives_up: Callable[[], bool]) -> int:
    """Wait for the container, and return the id of the process in it, or 0 if there will be none."""
    assert step.stdout
    while not gives_up():
        if select.select([step.stdout], [], [], _POLL_SECONDS)[0]:
            if not (line := step.stdout.readline()):
                step.wait()
                break
            if found := re.search(rb"holding (\d+)", line):
                return int(found[1])
    return 0


def _cause(errors: bytes) -> str:
    lines = errors.decode(errors="replace").strip().splitlines() or ["no message"]
    telling = [line for line in lines if re.search(r"\[ERROR\]|unrecognized option", line)]
    return (telling or [line for line in lines if "error" in line] or lines[-1:])[0].strip()


def _entering(holder: int) -> list[str]:
    # The kernel refuses to enter the user namespace that a process is in, as under a pyxis that root runs.
    options = [
        option
        for kind, option in _NAMESPACES.items()
        if Path(f"/proc/{holder}/ns/{kind}").readlink() != Path(f"/proc/self/ns/{kind}").readlink()
    ]
    enter = [shutil.which("nsenter") or "nsenter", f"--target={holder}", "--preserve-credentials"]
    return [*sharing.without(["PATH"]), *enter, *options, "--root", "--wd"]


def _variables_of_image(holder: int, passed: dict[str, str]) -> dict[str, str]:
    entries = os.fsdecode(Path(f"/proc/{holder}/environ").read_bytes()).split("\0")
    found = (entry.partition("=") for entry in entries if entry)
    return {
        name: value
        for name, _, value in found
        if value != passed.get(name) and not _OF_A_STEP.fullmatch(name)
    }
