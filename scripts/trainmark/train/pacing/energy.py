"""The energy that a worker's GPUs use while the clock runs, from NVML's counters.

Users' interpreters import this, so it keeps to the standard library of Python 3.8.
"""

from __future__ import annotations

import ctypes
import math
import os
from functools import lru_cache

# The UUIDs of a process's own GPUs. It may see more.
OWN_GPUS = "TRAINMARK_GPUS"
# The counters move in steps of up to 0.1 s.
SHORTEST_SECONDS = 1.0


def read_joules() -> dict[str, float]:
    """Return each GPU's energy since the driver was loaded, by UUID.

    The result is empty unless every GPU has a counter, which a MIG slice does not.
    """
    uuids = list(filter(None, os.environ.get(OWN_GPUS, "").split(",")))
    if not uuids or not (nvml := _library()):
        return {}
    joules, handle, millijoules = {}, ctypes.c_void_p(), ctypes.c_ulonglong()
    for uuid in uuids:
        if nvml.nvmlDeviceGetHandleByUUID(uuid.encode(), ctypes.byref(handle)):
            return {}
        if nvml.nvmlDeviceGetTotalEnergyConsumption(handle, ctypes.byref(millijoules)):
            return {}
        joules[uuid] = millijoules.value / 1000
    return joules


def joules_since(before: dict[str, float]) -> dict[str, float]:
    """Return each GPU's energy since an earlier reading, or NaN if its counter no longer answers."""
    after = read_joules() if before else {}
    return {uuid: after.get(uuid, math.nan) - joules for uuid, joules in before.items()}


@lru_cache
def _library() -> ctypes.CDLL | None:
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return None
    return None if nvml.nvmlInit_v2() else nvml
