"""`trainmark driver`: runs one task of a dl_benchmark task file, and writes its result as that driver did."""

import json
import re
import statistics
import sys
from collections.abc import Mapping
from functools import partial
from io import BufferedWriter
from pathlib import Path
from typing import Annotated, Any

import typer

from trainmark.extract.logs.metrics import read_metrics
from trainmark.launch.exit_status import classify
from trainmark.launch.monitors.gpu_usage import GpuUsage
from trainmark.launch.monitors.memory import MemoryPeak
from trainmark.launch.process import Launch, Process
from trainmark.launch.supervisor import Limits, supervise
from trainmark.messages.errors import UserError
from trainmark.schema.status import Status
from trainmark.store.driver_files import RESULT_FILE, remove_result, replacing_log
from trainmark.system import machine
from trainmark.system.file_contents import write_atomically
from trainmark.system.gpus import usable_gpus
from trainmark.system.processes.process_tree import StopRequest, run_guarded
from trainmark.system.terminal import exit_on_user_error
from trainmark.workloads.tasks.task_file import NoSuchFlag, Task, read_tasks

TASK_FILE = Path("task_config_template.cfg")

EXIT_STATUSES = {
    0: "The task ran, and every metric was read.",
    1: "The task failed or diverged, or a metric is missing.",
    2: "The task file or the options are unusable.",
}


def driver(
    task_name: Annotated[
        str, typer.Option(metavar="NAME", help="The task to run: a section of `./task_config_template.cfg`.")
    ],
    num_gpus: Annotated[
        int | None,
        typer.Option(
            min=0,
            help="Rewrite the task's `--gpus` or `--num_gpus`, or remove it with 0. A list of "
            "devices is kept if this is the task's `num_gpus`, and is refused otherwise.",
        ),
    ] = None,
    epochs: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="Rewrite the task's `--epochs` or `--num-epochs`. A task without the flag runs as "
            "it stands, with a notice.",
        ),
    ] = None,
    kvstore: Annotated[
        str | None, typer.Option(help="Rewrite `--kvstore` or `--kv-store` in the same way.")
    ] = None,
    dtype: Annotated[str | None, typer.Option(help="Rewrite `--dtype` in the same way.")] = None,
    framework: Annotated[str, typer.Option(help="A prefix for each key of the result.")] = "",
    metrics_suffix: Annotated[str, typer.Option(help="A suffix for each key of the result.")] = "",
) -> None:
    """Run one dl_benchmark task, and write ./dlbenchmark_result.json."""
    flags = {"epochs": epochs, "kvstore": kvstore, "dtype": dtype}
    raise typer.Exit(run_guarded(partial(drive, task_name, num_gpus, flags, (framework, metrics_suffix))))


def drive(
    name: str, gpus: int | None, flags: Mapping[str, object], key_parts: tuple[str, str], stop: StopRequest
) -> int:
    """Run a task, and return the exit status. `key_parts` stand first and last in each key of the result."""
    with exit_on_user_error():
        earlier_result = remove_result()
        task, *others = read_tasks(TASK_FILE, [name])
        if others:
            raise UserError(f"'{name}' names {1 + len(others)} tasks, and the driver runs one.")
        command = _rewritten_command(task, gpus, flags)
        log = Path(re.sub(r"[^\w.-]+", "_", task.name) + ".log")
        process = Process(
            ["bash", "-o", "pipefail", "-c", command], {"PYTHONUNBUFFERED": "1"}, machine.usable_cores()
        )
        memory, usage = MemoryPeak(), GpuUsage(_own_gpus(command, task.gpus if gpus is None else gpus))
        with replacing_log(log, task.name, earlier_result), _Tee(log.open("wb", buffering=0)) as file:
            print(f"$ {command}", flush=True)
            outcome = supervise(Launch([process]), file, Limits(), stop, memory, usage.sample)
        status, reason = classify(outcome, log, kernel_killed_for_memory=False)
        if status is not Status.OK:
            print(f"trainmark: {reason}. The log is {log}, and there is no result.", file=sys.stderr)
            return 1
        reading = read_metrics(log, task.metrics, workers=1)
        values = reading.values | _memory_figures(memory, usage)
        result = {
            ".".join(filter(None, [key_parts[0], task.name, key, key_parts[1]])): v
            for key, v in values.items()
        }
        write_atomically(RESULT_FILE, json.dumps(result, indent=2) + "\n")
    print(json.dumps(result, indent=2), flush=True)
    for remark in reading.notices + reading.problems:
        print(f"trainmark: {remark}", file=sys.stderr)
    return int(bool(reading.problems or reading.diverged))


def _rewritten_command(task: Task, gpus: int | None, flags: Mapping[str, object]) -> str:
    command = task.command
    for name, value in {"gpus": gpus, **flags}.items():
        try:
            if name == "gpus" and gpus is not None:
                command = task.with_gpus(command, gpus)
            elif value is not None:
                command = task.with_flag(command, name, value)
        except NoSuchFlag as lack:  # scripts pass the same flags for every task
            print(f"trainmark: {lack}, so it runs as it stands.", file=sys.stderr)
    return command


def _own_gpus(command: str, count: int) -> list[str]:
    """Return the UUIDs of the GPUs that the command lists, or else of the first `count`."""
    gpus = usable_gpus() if count else []
    listed = re.search(r"gpus[= ]+[\"']?(\d+(?:,\d+)+)", command)
    wanted = {int(index) for index in listed[1].split(",")} if listed else range(count)
    return [gpu.uuid for index, gpu in enumerate(gpus) if index in wanted]


def _memory_figures(memory: MemoryPeak, usage: GpuUsage) -> dict[str, float]:
    resident = statistics.fmean(memory.samples) / 1024 if memory.samples else memory.mebibytes() * 1024
    figures = {"cpu_memory_usage": resident}
    if each_gpu := [samples for samples in usage.memory.values() if samples]:
        for name, reduce in (("mean", statistics.fmean), ("std", statistics.pstdev), ("max", max)):
            figures[f"gpu_memory_usage_{name}"] = statistics.fmean(map(reduce, each_gpu))
    return figures


class _Tee(BufferedWriter):
    """A log file that also shows on the terminal what is written to it."""

    def write(self, data: Any) -> int:
        sys.stdout.buffer.write(data)
        sys.stdout.flush()
        return super().write(data)
