"""Completes a point of the grid into a cell's settings."""

import json
import math
from typing import Any

from trainmark.plan.config import Axes, CommandKeys, RunKeys, TrainingKeys
from trainmark.plan.grid import PARAM, Point
from trainmark.plan.target import Target
from trainmark.schema import catalog, placeholders
from trainmark.schema.handover import PROVENANCE_COLUMNS, RUN_COLUMNS, SUMMARY_COLUMNS
from trainmark.system import secrets
from trainmark.system.interpreter import Interpreter

Settings = dict[str, Any]

CLUSTER_SETTINGS = ("partition", "constraint", "nodelist")
# Settings that are no axes.
_FIXED = ("setup", "interpreter", "task")
_THREADS = {"cpu": 1, "gpu": 4}
_BATCH_SIZE = 32
_SECONDS = 10.0
_EPOCHS_TO_TARGET = 100
_TRAINING = {
    "dataset": catalog.SYNTHETIC,
    "mode": "hybrid",
    "strategy": "horovod",
    "precision": "float32",
    "tf32": True,
    "fp16_allreduce": False,
    "warmup": "auto",
}
_TRAINING_COLUMNS = [*TrainingKeys.model_fields]
_RUN_COLUMNS = [name for name in RunKeys.model_fields if name != "gpus"] + ["setup"]
_TAKEN_COLUMNS = {
    *PROVENANCE_COLUMNS,
    *RUN_COLUMNS,
    *SUMMARY_COLUMNS,
    *RunKeys.model_fields,
    *_FIXED[:1],
    *CommandKeys.model_fields,
}


def complete(point: Point, tag: str, target: Target) -> Settings:
    """Empty values are left out, so that a setting added in a later release keeps the ids of stored cells."""
    settings: Settings = {"workers": point.get("nodes", 1) * point.get("workers_per_node", 1), "seed": 0}
    settings |= {key: value for key, value in point.items() if key in Axes.model_fields or key in _FIXED}
    settings["params"] = {k.removeprefix(PARAM): v for k, v in point.items() if k.startswith(PARAM)}
    settings["tag"] = " ".join(filter(None, [point.get("tag"), tag]))
    settings["env"] = secrets.hide(settings.get("env", {}), placeholders.fillable(settings))
    _place(settings, target)
    is_command = "command" in settings
    if settings.get("launcher") == "none":
        del settings["launcher"]
    if settings.get("device", "auto") == "auto":
        lacks_cuda = not is_command and Interpreter.of(settings).tensorflow_is_cpu_build
        settings["device"] = "gpu" if target.has_gpu and (target.is_cluster or not lacks_cuda) else "cpu"
    settings.setdefault("threads", _THREADS[settings["device"]])
    if not is_command:
        settings["strategy_args"] = _strategy_args(settings)
    if "global_batch_size" in settings:
        settings["batch_size"] = settings["global_batch_size"] // catalog.replicas(settings)
    if not is_command or "batch_size" in used_placeholders(settings):
        settings.setdefault("batch_size", _BATCH_SIZE)
    if not is_command:
        settings = _without_idle(_training_defaults(settings) | settings)
    return {key: value for key, value in sorted(settings.items()) if value not in ("", {}, [])}


def used_placeholders(settings: Settings) -> set[str]:
    return placeholders.names_in(settings.get("command", ""), *settings.get("env", {}).values())


def matches(settings: Settings, point: Point) -> bool:
    flat: Settings = {"launcher": "none", "profile": "none", "faults": []} | _with_spread(settings)
    flat |= {PARAM + name: value for name, value in settings.get("params", {}).items()}
    return all(_agrees(flat.get(key), value) for key, value in point.items())


def columns(settings: Settings) -> dict[str, str]:
    """A cell's row of setting columns. A param whose name is taken gets the prefix `param_`."""
    if "command" in settings:
        names = ["task"] * ("task" in settings) + ["command", "launcher", *_RUN_COLUMNS]
    else:
        names = _TRAINING_COLUMNS + _RUN_COLUMNS
    shown = _with_spread(settings)
    params = settings.get("params", {})
    row = {name: _as_text(shown.get(name, "")) for name in names}
    return row | {f"param_{name}" if name in _TAKEN_COLUMNS else name: params[name] for name in params}


def _agrees(own: Any, wanted: Any) -> bool:
    """A mapping names some keys, and an empty one the cells that have none."""
    if isinstance(own, dict) and isinstance(wanted, dict):
        return bool(wanted) and wanted.items() <= own.items()
    return own is None if wanted == {} else bool(own == wanted)


def _place(settings: Settings, target: Target) -> None:
    if each := settings.pop("workers_per_node", None):
        settings.setdefault("nodes", math.ceil(settings["workers"] / each))
    if settings.get("nodes") == 1:
        del settings["nodes"]
    if target.is_cluster:
        # Or a result of the submit host would pass for one of the cluster.
        settings["cluster"] = True
        settings.setdefault("partition", target.partition)
        settings.setdefault("constraint", target.constraint)
    else:
        settings.update(dict.fromkeys(CLUSTER_SETTINGS, ""))


def _training_defaults(settings: Settings) -> Settings:
    recipe = catalog.model_named(settings["model"]).recipe
    optimizer = settings.get("optimizer", recipe.optimizer)
    rate = recipe.learning_rate if optimizer == recipe.optimizer else catalog.OPTIMIZERS[optimizer]
    length: Settings = {"epochs": _EPOCHS_TO_TARGET} if settings.get("target") else {"seconds": _SECONDS}
    if settings.keys() & {"seconds", "steps", "epochs"}:
        length = {}
    return {**_TRAINING, "optimizer": optimizer, "learning_rate": rate, **length}


def _strategy_args(settings: Settings) -> Settings:
    """Those of its own strategy, so that one mapping can serve an axis of strategies."""
    defaults = catalog.STRATEGIES[settings.get("strategy", _TRAINING["strategy"])].args
    given = settings.get("strategy_args", {})
    return {name: value for name, value in given.items() if defaults.get(name, value) != value}


def _without_idle(settings: Settings) -> Settings:
    """A setting that means nothing to a cell is no part of it."""
    data = catalog.DATASETS.get(settings["dataset"])
    idle = {
        "tf32": settings["device"] != "gpu",
        "profile": settings.get("profile") == "none",
        "image_size": catalog.is_text(settings),
        "data_path": not (data.files if data else catalog.is_user_code(settings["dataset"])),
    }
    return {key: value for key, value in settings.items() if not idle.get(key)}


def _with_spread(settings: Settings) -> Settings:
    nodes = settings.get("nodes", 1)
    return settings | {"nodes": nodes, "workers_per_node": settings["workers"] // nodes}


def _as_text(value: object) -> str:
    if isinstance(value, bool | dict | list):
        return json.dumps(value, sort_keys=True, ensure_ascii=False)
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
