"""Tasks: commands and their patterns come from a task file of dl_benchmark."""

import os
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from trainmark.config.source import ConfigProblem, Place
from trainmark.messages.errors import UserError, suggest
from trainmark.workloads.command import Command
from trainmark.workloads.command.checks import TIMING
from trainmark.workloads.interface import PARAM, Level, Point
from trainmark.workloads.tasks.task_file import WORKERS_VARIABLE, Task, read_tasks

if TYPE_CHECKING:  # it imports pydantic
    from trainmark.config.keys import Benchmark

_KEYS = {"tasks", "task", "throughput_metric"}
_THROUGHPUT_METRIC = "speed"


class Tasks(Command):
    marker = "task"
    # The task's command is rewritten for each number of GPUs and epochs.
    derived_columns = ("command",)

    @classmethod
    def is_chosen_by(cls, given: Collection[str]) -> bool:
        return not _KEYS.isdisjoint(given)

    @classmethod
    def refusal(cls, key: str, is_shared: bool) -> str:
        # The epochs are written into the command, and `variants` has a better error for a model.
        return "" if key in ("epochs", "model") else super().refusal(key, is_shared)

    @classmethod
    def inherited(cls, defaults: Level, own: list[Level]) -> Level:
        return {key: values for key, values in super().inherited(defaults, own).items() if key not in TIMING}

    @classmethod
    def variants(cls, points: Iterable[Point], benchmark: "Benchmark", place: Place) -> list[Point]:
        """Return a point for each task at each point of the grid. It also has the task's `metrics`."""
        _check_keys(benchmark, place)
        path, wanted = Path(benchmark.tasks or "").expanduser(), benchmark.throughput_metric
        by_task: dict[str, list[Point]] = {}
        try:
            for point in map(_with_workers_variable, points):
                for task in read_tasks(path, benchmark.task, point["env"]):
                    by_task.setdefault(task.name, []).append(_task_point(point, task, wanted))
        except UserError as error:
            raise ConfigProblem((*place, "task"), str(error)) from None
        variants = [point for of_one_task in by_task.values() for point in of_one_task]
        names = [name for point in variants for name in point["metrics"]]
        if wanted and wanted not in names:
            raise ConfigProblem(
                (*place, "throughput_metric"), f"no chosen task has it. {suggest(wanted, names)}"
            )
        return variants


def _check_keys(benchmark: "Benchmark", place: Place) -> None:
    given = benchmark.model_fields_set
    if not benchmark.tasks:
        raise ConfigProblem((*place, min(given & _KEYS)), "this needs tasks: the path of a task file")
    if key := min(given & {"command", "model", "cases", "params"}, default=None):
        raise ConfigProblem((*place, key), f"a benchmark of tasks has no {key}. Remove it, or remove tasks")
    if not benchmark.task:
        raise ConfigProblem(
            (*place, "tasks"),
            "choose with task: names, globs or all. Task files can hold commands that install things",
        )


def _with_workers_variable(point: Point) -> Point:
    """Copy the inherited number of workers into `env`, and so into the id, since it scales the metrics."""
    if inherited := os.environ.get(WORKERS_VARIABLE):
        return point | {"env": {WORKERS_VARIABLE: inherited} | point["env"]}
    return point


def _task_point(point: Point, task: Task, throughput_metric: str | None) -> Point:
    gpus = 0 if point.get("device") == "cpu" else point.get("workers", task.gpus)
    if point.get("device") == "gpu" and not gpus:
        raise UserError(f"task {task.name} has no GPUs, and device is gpu. Give gpus, or device: cpu")
    command = task.with_gpus(task.command, gpus) if "workers" in point or gpus != task.gpus else task.command
    point = point | {"device": "gpu" if gpus else "cpu", "workers": gpus or point.get("workers", 1)}
    if epochs := point.pop("epochs", None):
        command = task.with_flag(command, "epochs", epochs)
        point[f"{PARAM}epochs"] = str(epochs)
    metrics = dict(task.metrics)
    if speed := metrics.get(throughput_metric or _THROUGHPUT_METRIC):
        metrics["throughput"] = replace(speed, unit="samples/s", better="higher")
    return point | {"task": task.name, "command": command, "metrics": metrics}
