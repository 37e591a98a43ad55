"""Where built-in training departs from the defaults of TensorFlow and Horovod, to run faster."""

import os

from trainmark.schema import catalog
from trainmark.schema.catalog import Settings
from trainmark.system import machine

_CYCLE_MS = 10
_LARGE_IMAGE = 224


def is_on(settings: Settings, switch: str) -> bool:
    """Settings hold the switches that are off, or False for all."""
    off = settings.get("tuning", {})
    return off is not False and switch not in off


def environment(settings: Settings) -> dict[str, str]:
    return {name: value for env in _variables(settings).values() for name, value in env.items()}


def in_effect(settings: Settings) -> dict[str, str]:
    """For the record: each switch that changes something, and what."""
    found = {switch: " ".join(map("=".join, env.items())) for switch, env in _variables(settings).items()}
    is_placed_by_ray = "ray_address" in settings.get("strategy_args", {})
    if is_on(settings, "pinning") and machine.CAN_PIN and not is_placed_by_ray:
        found["pinning"] = "each worker on its own cores"
    return found


def _variables(settings: Settings) -> dict[str, dict[str, str]]:
    """By switch. A variable that the user has set stands."""
    on_cpu = settings["device"] == "cpu"
    wanted = {
        "onednn": {"TF_ENABLE_ONEDNN_OPTS": 1} if on_cpu else {},
        "thread_pools": _pools(settings),
        "horovod_cycle": {"HOROVOD_CYCLE_TIME": _CYCLE_MS} if on_cpu and _can_wait(settings) else {},
    }
    # Inherited pool sizes would overrule `threads`, which is part of the cell's identity.
    taken = (os.environ.keys() - wanted["thread_pools"].keys()) | settings.get("env", {}).keys()
    return {
        switch: free
        for switch, env in wanted.items()
        if is_on(settings, switch) and (free := {name: str(env[name]) for name in env if name not in taken})
    }


def _pools(settings: Settings) -> dict[str, int]:
    """The devices of a process share its pools. With one thread, an operation runs where it is called."""
    threads, launcher = settings["threads"], catalog.STRATEGIES[settings["strategy"]].launcher
    devices = settings["workers"] if launcher == "one_process" else 1
    # A server answers requests while it computes.
    side_by_side = 2 if launcher == "parameter_server" else min(2, threads)
    return {
        "TF_NUM_INTRAOP_THREADS": threads * devices if threads > 1 else 1,
        "TF_NUM_INTEROP_THREADS": side_by_side * devices,
    }


def _can_wait(settings: Settings) -> bool:
    """Horovod looks for gradients every millisecond, on a worker's own core. Only short steps gain by it."""
    if settings["strategy"] not in ("horovod", "horovod_ray"):
        return False
    model = catalog.model_named(settings["model"])
    own_size = (model.shape or [_LARGE_IMAGE])[0] if settings["dataset"] == catalog.SYNTHETIC else 0
    is_large = model.reads == "images" and settings.get("image_size", own_size) >= _LARGE_IMAGE
    return bool(is_large or settings["workers"] == 1)
