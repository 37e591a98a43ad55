"""Where built-in training departs from the defaults of its framework, as far as variables decide that."""

import os

from trainmark.schema.launchers import launcher_of
from trainmark.schema.settings import TrainingSettings
from trainmark.system import machine
from trainmark.system.withheld_tuning import withheld_switches

_SHORTEST_CYCLE_MS, _LONGEST_CYCLE_MS, _CYCLE_MS_PER_IMAGE = 10, 40, 5
_LARGE_IMAGE = 224
# PyTorch asks malloc for every tensor, and glibc would hand large ones back to the kernel in every step.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": 0, "MALLOC_TRIM_THRESHOLD_": 2**40}


def environment(settings: TrainingSettings) -> dict[str, str]:
    return {name: value for env in _variables(settings).values() for name, value in env.items()}


def in_effect(settings: TrainingSettings) -> dict[str, str]:
    """Describe for run.json what each switch changes, and under `left_out` which ones are withheld."""
    found = {switch: " ".join(map("=".join, env.items())) for switch, env in _variables(settings).items()}
    is_placed_by_ray = settings.strategy_args.ray_address
    if settings.is_tuned("pinning") and machine.CAN_PIN and not is_placed_by_ray:
        found["pinning"] = "each worker on its own cores"
    withheld = withheld_switches(settings)
    if left_out := sorted(withheld.keys() & _wanted(settings)):
        found["left_out"] = "; ".join(f"{switch}, as {withheld[switch]}" for switch in left_out)
    return found


def _variables(settings: TrainingSettings) -> dict[str, dict[str, str]]:
    withheld = withheld_switches(settings)
    return {switch: env for switch, env in _wanted(settings).items() if switch not in withheld}


def _wanted(settings: TrainingSettings) -> dict[str, dict[str, str]]:
    """Return the variables of each switch that is on, without those that the user has set."""
    on_cpu = not settings.on_gpu
    wanted = {
        "allocator": _KEEP_FREED_MEMORY if on_cpu else {},
        "onednn": {"TF_ENABLE_ONEDNN_OPTS": 1} if on_cpu else {},
        "thread_pools": _thread_pools(settings),
        "horovod_cycle": {"HOROVOD_CYCLE_TIME": cycle} if on_cpu and (cycle := _cycle_ms(settings)) else {},
    }
    wanted = {switch: env for switch, env in wanted.items() if switch in settings.framework_facts.switches}
    # Inherited pool sizes would overrule `threads`, which is part of the cell's identity.
    taken = (os.environ.keys() - _thread_pools(settings).keys()) | settings.env.keys()
    return {
        switch: free
        for switch, env in wanted.items()
        if settings.is_tuned(switch) and (free := {name: str(env[name]) for name in env if name not in taken})
    }


def _thread_pools(settings: TrainingSettings) -> dict[str, int]:
    """Size TensorFlow's thread pools, which the devices of a process share.

    With one thread, an operation runs where it is called.
    """
    threads = settings.threads
    devices = 1 if launcher_of(settings).has_ranks else settings.workers
    # An asynchronous worker answers requests while it computes.
    side_by_side = min(2, threads) if settings.strategy_facts.synchronous else 2
    return {
        "TF_NUM_INTRAOP_THREADS": threads * devices if threads > 1 else 1,
        "TF_NUM_INTEROP_THREADS": side_by_side * devices,
    }


def _cycle_ms(settings: TrainingSettings) -> int:
    """Return how often Horovod should look for gradients, or 0 for its default of every millisecond.

    Looking takes time on a worker's own core, and only short steps gain by it.
    """
    launcher = launcher_of(settings)
    if not launcher.uses_horovod or launcher.is_elastic:
        return 0
    model = settings.model_facts
    own_size = (model.shape or [_LARGE_IMAGE])[0] if settings.is_synthetic else 0
    is_large = model.reads == "images" and (settings.image_size or own_size) >= _LARGE_IMAGE
    if not is_large:
        return _SHORTEST_CYCLE_MS if settings.workers == 1 else 0
    # A step waits half a cycle at its end, so the cycle grows with the step's work.
    by_work = _CYCLE_MS_PER_IMAGE * settings.batch_size // settings.threads
    return min(max(by_work, _SHORTEST_CYCLE_MS), _LONGEST_CYCLE_MS)
