"""Completes a point of the grid into a cell's settings."""

import json
import math
from dataclasses import replace
from typing import Any

from trainmark.config import tags
from trainmark.config.keys import TIMED_KEYS, Axes, CommandKeys, GpuKeys, RunKeys, TrainingKeys
from trainmark.plan.grid import PARAM, Point
from trainmark.plan.target import Target
from trainmark.schema import catalog
from trainmark.schema.columns import RESERVED_COLUMNS
from trainmark.schema.settings import (
    BATCH_SIZE,
    CommandSettings,
    Settings,
    StrategyArgs,
    TrainingSettings,
    from_stored,
    to_stored,
)
from trainmark.system import placeholders
from trainmark.system.secrets import secret_env

CLUSTER_SETTINGS = ("partition", "constraint", "nodelist", "gpu_type")
# Settings that are no axes.
_FIXED = ("setup", "interpreter", "task", "conformance", "paired")
_AS_IF_NOT_GIVEN = [("launcher", "none"), ("profile", "none"), ("device", "auto")]
_RUN_COLUMNS = [name for name in RunKeys.model_fields if name != "gpus"] + ["setup"]
_TAKEN_COLUMNS = {*RESERVED_COLUMNS, *RunKeys.model_fields, "setup", *CommandKeys.model_fields}


def complete(point: Point, tag: str, target: Target) -> Settings:
    given = {key: value for key, value in point.items() if key in Axes.model_fields or key in _FIXED}
    each = given.pop("workers_per_node", 0)
    given.setdefault("workers", given.get("nodes", 1) * (each or 1))
    given.setdefault("nodes", math.ceil(given["workers"] / each) if each else 1)
    given["params"] = {k.removeprefix(PARAM): v for k, v in point.items() if k.startswith(PARAM)}
    given["tag"] = tags.joined(point.get("tag", ""), tag)
    if "command" not in given:  # from the defaults
        given.pop("gpu_visibility", None)
    given = {key: value for key, value in given.items() if (key, value) not in _AS_IF_NOT_GIVEN}
    settings = target.place(from_stored(given))
    settings = replace(settings, env=secret_env.hide(settings.env, placeholders.fillable(settings)))
    if not settings.on_gpu:
        settings = replace(settings, gpu_type="")
    if isinstance(settings, TrainingSettings):
        settings = _without_idle(settings)
    elif isinstance(settings, CommandSettings) and not (settings.on_gpu and settings.starts_ranks):
        settings = replace(settings, gpu_visibility="own")
    if settings.global_batch_size:
        return replace(settings, batch_size=settings.global_batch_size // settings.replicas)
    if "batch_size" in placeholders.used_by(settings):
        return replace(settings, batch_size=settings.batch_size or BATCH_SIZE)
    return settings


def matches(settings: Settings, unwanted: Point, point: Point) -> bool:
    """As completed, or as given in `point`: a tag from the command line does not undo an exclusion by tag."""
    flat = {"launcher": "none", "profile": "none", "faults": [], "gpu_visibility": "own"}
    flat |= {"framework": catalog.TENSORFLOW} if isinstance(settings, TrainingSettings) else {}
    flat |= _with_spread(settings)
    flat |= {PARAM + name: value for name, value in settings.params.items()}
    return any(all(_agrees(own.get(key), unwanted[key]) for key in unwanted) for own in (flat, flat | point))


def columns(settings: Settings, with_framework: bool = False, label: str = "") -> dict[str, str]:
    """A cell's row of setting columns. A param whose name is taken gets the prefix `param_`."""
    names = [name for name in TrainingKeys.model_fields if name != "framework"]
    if isinstance(settings, CommandSettings):
        names = ["task", "command", "launcher"] if settings.task else ["command", "launcher"]
    shown = _with_spread(settings)
    names += [name for name in TIMED_KEYS if name in shown and name not in names]
    row = {name: _as_text(shown.get(name, "")) for name in names + _RUN_COLUMNS}
    last = {name: shown[name] for name in GpuKeys.model_fields if name in shown}
    if with_framework and isinstance(settings, TrainingSettings):
        last["framework"] = settings.framework
    last |= {"label": label} if label else {}
    taken = _TAKEN_COLUMNS | last.keys()
    return row | {f"param_{name}" if name in taken else name: v for name, v in settings.params.items()} | last


def _agrees(own: Any, wanted: Any) -> bool:
    """A mapping names some keys, and an empty one the cells that have none."""
    if isinstance(own, dict) and isinstance(wanted, dict):
        return bool(wanted) and wanted.items() <= own.items()
    return own is None if wanted == {} else bool(own == wanted)


def _without_idle(settings: TrainingSettings) -> TrainingSettings:
    """A setting that means nothing to a cell is no part of it. So one strategy_args can serve several."""
    data = settings.dataset_facts
    reads_files = data.files if data else catalog.is_user_code(settings.dataset)
    own_args = {name: getattr(settings.strategy_args, name) for name in settings.strategy_facts.args}
    tuning, switches = settings.tuning, settings.framework_facts.switches
    return replace(
        settings,
        tuning={name: False for name in tuning if name in switches} if isinstance(tuning, dict) else tuning,
        strategy_args=StrategyArgs(**own_args),
        tf32=settings.tf32 or not settings.on_gpu,
        image_size=0 if settings.is_text else settings.image_size,
        data_path=settings.data_path if reads_files else "",
    )


def _with_spread(settings: Settings) -> dict[str, Any]:
    return to_stored(settings) | {"nodes": settings.nodes, "workers_per_node": settings.workers_per_node}


def _as_text(value: object) -> str:
    if isinstance(value, bool | dict | list):
        return json.dumps(value, sort_keys=True, ensure_ascii=False)
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
