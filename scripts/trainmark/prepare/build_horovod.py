"""Builds Horovod's source release against the installed TensorFlow, once per user."""

import os
import re
import shutil
import subprocess
import tarfile
import time
from dataclasses import dataclass
from pathlib import Path

from trainmark import horovod
from trainmark.horovod.edits import edit_source
from trainmark.horovod.nccl import NCCL_EDITS, nccl_options
from trainmark.messages.errors import UserError
from trainmark.prepare import wheelhouse
from trainmark.prepare.waiting import locked, pause
from trainmark.system import machine
from trainmark.system.folders import workflow_root
from trainmark.system.processes.process_tree import StopRequest, end_descendants
from trainmark.system.terminal import to_log_and_terminal

_OPTIONS = ("WITH_TENSORFLOW", "WITH_GLOO", "WITHOUT_PYTORCH", "WITHOUT_MXNET")
_BYTES_PER_COMPILER = 2 * 2**30
_SELF_TEST = "import horovod.tensorflow as hvd; hvd.init(); assert hvd.allgather_object(7) == [7]"
_PROGRESS_SECONDS = 15


def build_horovod(wanted: horovod.Horovod, stop: StopRequest) -> None:
    """Build it unless it is there. The build appears in one rename, so an interrupted one is never used."""
    if wanted.folder is None or not wanted.needs_build:
        return
    if wanted.obstacle:
        raise UserError(str(wanted.obstacle))
    wanted.folder.parent.mkdir(parents=True, exist_ok=True)
    with locked(Path(f"{wanted.folder}.lock"), stop, "Horovod: another process is building it"):
        if not wanted.needs_build:
            return
        build = _Build(wanted, Path(f"{wanted.folder}.work"), Path(f"{wanted.folder}.log"), stop)
        _print_progress(f"building {horovod.VERSION} once, which takes a few minutes. Log: {build.log}")
        shutil.rmtree(build.work, ignore_errors=True)
        build.work.mkdir()
        try:
            build.log.write_text("")
            product = build.run()
            shutil.rmtree(wanted.folder, ignore_errors=True)
            product.rename(wanted.folder)
        finally:
            end_descendants()
            shutil.rmtree(build.work, ignore_errors=True)
    _print_progress(f"ready in {wanted.folder}")


@dataclass
class _Build:
    wanted: horovod.Horovod
    work: Path
    log: Path
    stop: StopRequest

    def run(self) -> Path:
        envs, tools, product = workflow_root() / "envs", self.work / "tools", self.work / "product"
        pip = ["-m", "pip", "--disable-pip-version-check", "--verbose"]
        as_is = ["--no-deps", "--no-build-isolation"]
        origin = wheelhouse.pip_options(f"horovod-{horovod.VERSION}.tar.gz")
        self._step(
            "fetching CMake", *pip, "install", *origin, "--target", tools, "-r", envs / "horovod-tools.txt"
        )
        self._step(
            "fetching the source and verifying its checksum",
            *(*pip, "download", *origin, *as_is, "--no-binary", "horovod", "--require-hashes"),
            *("-r", envs / "horovod-source.txt"),
        )
        source = self._unpack()
        self._step("compiling", *pip, "install", *as_is, "--no-cache-dir", "--target", product, source)
        self._step("testing the build", "-c", _SELF_TEST)
        return product

    def _unpack(self) -> Path:
        source = self.work / f"horovod-{horovod.VERSION}"
        with tarfile.open(f"{source}.tar.gz") as archive:
            # The checksum vouches for the members; early Python 3.11 has no `filter` argument.
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(self.work)
        edit_source(source, self.wanted.version, NCCL_EDITS if "nccl" in self.wanted.transports else [])
        return source

    def _environment(self) -> dict[str, str]:
        compilers = min(len(machine.usable_cores()), machine.available_memory() // _BYTES_PER_COMPILER)
        inherited = {
            name: value for name, value in self.wanted.env.items() if not name.startswith("HOROVOD_")
        }
        paths = [str(self.work / "product"), str(self.work / "tools"), inherited.get("PYTHONPATH", "")]
        return {
            **inherited,
            **self.wanted.search_paths(inherited),
            **{f"HOROVOD_{option}": "1" for option in _OPTIONS},
            **self._transport_options(),
            "HOROVOD_CMAKE": str(self.work / "tools/cmake/data/bin/cmake"),
            "MAKEFLAGS": f"-j{max(1, compilers)}",
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            # For the self-test, which has no mpirun.
            **dict.fromkeys(["HOROVOD_CONTROLLER", "HOROVOD_CPU_OPERATIONS"], "gloo"),
            "PYTHONUNBUFFERED": "1",
            "TMPDIR": str(self.work),
        }

    def _transport_options(self) -> dict[str, str]:
        options = {"HOROVOD_WITH_MPI" if "mpi" in self.wanted.transports else "HOROVOD_WITHOUT_MPI": "1"}
        return options | (nccl_options(self.wanted, self.work) if "nccl" in self.wanted.transports else {})

    def _read_log(self) -> str:
        return self.log.read_text(errors="replace")

    def _step(self, activity: str, *arguments: str | Path) -> None:
        _print_progress(activity)
        command = [self.wanted.interpreter.executable, *arguments]
        earlier = len(self._read_log())
        with self.log.open("a") as log:
            process = subprocess.Popen(
                command,
                cwd=self.work,
                env=self._environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        started = reported = time.monotonic()
        while process.poll() is None:
            pause(self.stop, "the Horovod build")
            if time.monotonic() - reported > _PROGRESS_SECONDS:
                reported = time.monotonic()
                percents = re.findall(r"\[ *(\d+%)\]", self._read_log()[earlier:])
                _print_progress(", ".join([activity, *percents[-1:], f"{reported - started:.0f} s"]))
        if process.returncode != 0:
            lines = self._read_log()[earlier:].splitlines()
            errors = [line for line in lines if re.search(r"error(:| at )|not able to", line, re.IGNORECASE)]
            raise UserError(
                f"the Horovod build failed while {activity}:\n"
                + "".join(f"  {line.strip()[:300]}\n" for line in errors[:6] or lines[-6:])
                + f"The whole log is {self.log}. The build needs a C++17 compiler and pip's package index, "
                "or a wheelhouse in its place; strategy: single runs without Horovod."
            )


def _print_progress(message: str) -> None:
    to_log_and_terminal(f"Horovod: {message}")
