"""The processes that make up a run."""

import os
import socket
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from trainmark.common import datasets, horovod, placeholders, store
from trainmark.launch import gloo
from trainmark.launch.placement import Slot, joined

# Snakemake sets these from the rule's threads, which say nothing about the cell.
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS", "GOTO_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS", "NUMEXPR_NUM_THREADS",
)  # fmt: skip


@dataclass(frozen=True)
class Process:
    arguments: list[str]
    env: dict[str, str]
    cores: list[int]
    rank: int | None = None


@dataclass(frozen=True)
class Launch:
    processes: list[Process]
    shown: str = ""
    # Threads start only after the processes do, because forking beside a thread is unsafe.
    after_start: Callable[[], None] = lambda: None


def launch_for(spec: store.Spec, repeat: int, slots: list[Slot]) -> AbstractContextManager[Launch]:
    launcher = _command if spec.is_command else _horovod if spec.uses_horovod else _single
    return launcher(spec, repeat, slots)


@contextmanager
def _command(spec: store.Spec, repeat: int, slots: list[Slot]) -> Iterator[Launch]:
    values = placeholders.setting_values(spec.settings, repeat) | {
        "repeat": str(repeat),
        "run_dir": str(store.run_dir(spec.cell, repeat).resolve()),
        "python": sys.executable,
        "nodes": "1",
        "node_rank": "0",
        "master_addr": gloo.LOOPBACK,
        "master_port": str(_free_port()),
    }
    command = placeholders.fill_command(spec.settings["command"], values)
    own_env = {
        name: placeholders.fill_text(text, values) for name, text in spec.settings.get("env", {}).items()
    }
    slot = joined(slots)
    # pipefail: `train.py | tee log` must not hide a crash.
    process = Process(
        ["bash", "-o", "pipefail", "-c", command],
        resource_environment(spec.settings, slot) | own_env,
        slot.cores,
    )
    yield Launch([process], shown=command)


@contextmanager
def _single(spec: store.Spec, repeat: int, slots: list[Slot]) -> Iterator[Launch]:
    yield Launch([_worker(spec, repeat, slots[0], rank=0)])


@contextmanager
def _horovod(spec: store.Spec, repeat: int, slots: list[Slot]) -> Iterator[Launch]:
    with gloo.rendezvous(len(slots), horovod.find().folder) as meeting:
        processes = []
        for rank, slot in enumerate(slots):
            worker = _worker(spec, repeat, slot, rank)
            path = {"PYTHONPATH": horovod.python_path(os.environ | worker.env)}
            processes.append(replace(worker, env=worker.env | meeting.environment(rank) | path))
        yield Launch(processes, after_start=meeting.serve)


def _worker(spec: store.Spec, repeat: int, slot: Slot, rank: int) -> Process:
    arguments = [sys.executable, "-P", "-m", "trainmark.train", str(store.spec_path(spec.cell)), str(repeat)]
    arguments.append(str(datasets.data_location(spec.settings)))
    ours = {"KERAS_BACKEND": "tensorflow", "TRAINMARK_LAUNCHED_AT": f"{time.time():.3f}"}
    return Process(
        arguments,
        resource_environment(spec.settings, slot) | ours | spec.settings.get("env", {}),
        slot.cores,
        rank,
    )


def resource_environment(settings: Mapping[str, Any], slot: Slot) -> dict[str, str]:
    threads = dict.fromkeys(_THREAD_VARIABLES, str(settings["threads"]))
    return threads | {"CUDA_VISIBLE_DEVICES": ",".join(slot.gpus), "PYTHONUNBUFFERED": "1"}


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((gloo.LOOPBACK, 0))
        return int(probe.getsockname()[1])
