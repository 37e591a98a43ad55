"""The grid of a benchmark of dl_benchmark tasks."""

import os
from dataclasses import replace
from itertools import product
from pathlib import Path

from trainmark.config.keys import Benchmark, Defaults
from trainmark.config.source import ConfigProblem, Place
from trainmark.messages.errors import UserError, suggest
from trainmark.plan import grid
from trainmark.schema.metric import Metric
from trainmark.workloads.task_file import WORKERS_VARIABLE, Task, read_tasks

_THROUGHPUT_METRIC = "speed"


def task_points(benchmark: Benchmark, defaults: Defaults, place: Place) -> list[grid.Point]:
    """Each has the task's `metrics` beside its settings."""
    if key := min(benchmark.model_fields_set & {"command", "model", "cases", "params"}, default=None):
        raise ConfigProblem((*place, key), f"a benchmark of tasks has no {key}. Remove it, or remove tasks")
    if not benchmark.task:
        raise ConfigProblem(
            (*place, "tasks"),
            "choose with task: names, globs or all. Task files can hold commands that install things",
        )
    # Its own lists stand in for the command, and for epochs, which commands otherwise lack.
    keys = {key: getattr(benchmark, key) for key in benchmark.model_fields_set - {"epochs"}}
    points = grid.expand(Benchmark.model_construct(**keys, command=["task"]), defaults, place)
    made = []
    lengths: list[int | None] = [*benchmark.epochs] or [None]
    try:
        for point in points:
            # It scales the metrics, so it is part of what was measured.
            if inherited := os.environ.get(WORKERS_VARIABLE):
                point["env"] = {WORKERS_VARIABLE: inherited} | point["env"]
            tasks = read_tasks(Path(benchmark.tasks or "").expanduser(), benchmark.task, point["env"])
            made += [
                (n, _point(point, task, epochs, benchmark))
                for (n, task), epochs in product(enumerate(tasks), lengths)
            ]
    except UserError as error:
        raise ConfigProblem((*place, "task"), str(error)) from None
    wanted = benchmark.throughput_metric
    if wanted and wanted not in (names := [name for _, point in made for name in point["metrics"]]):
        raise ConfigProblem((*place, "throughput_metric"), f"no chosen task has it. {suggest(wanted, names)}")
    return [point for _, point in sorted(made, key=lambda pair: pair[0])]


def _point(point: grid.Point, task: Task, epochs: int | None, benchmark: Benchmark) -> grid.Point:
    gpus = 0 if point.get("device") == "cpu" else point.get("workers", task.gpus)
    if point.get("device") == "gpu" and not gpus:
        raise UserError(f"task {task.name} has no GPUs, and device is gpu. Give gpus, or device: cpu")
    command = (
        task.with_gpus(task.command, gpus)
        if point.keys() & {"workers"} or gpus != task.gpus
        else task.command
    )
    own: grid.Point = {
        "task": task.name,
        "device": "gpu" if gpus else "cpu",
        "workers": gpus or point.get("workers", 1),
    }
    if epochs:
        command = task.with_flag(command, "epochs", epochs)
        own[f"{grid.PARAM}epochs"] = str(epochs)
    metrics: dict[str, Metric] = dict(task.metrics)
    if speed := metrics.get(benchmark.throughput_metric or _THROUGHPUT_METRIC):
        metrics["throughput"] = replace(speed, unit="samples/s", better="higher")
    return point | own | {"command": command, "metrics": metrics}
