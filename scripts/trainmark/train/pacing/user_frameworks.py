"""What `timed` asks of whichever frameworks the user's program has imported. It imports none itself.

Users' interpreters import this, so it keeps to the standard library of Python 3.8.
"""

import json
import os
import sys

_SIZE_VARIABLES = ("WORLD_SIZE", "HOROVOD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE")


def wait_for_devices() -> None:
    """Wait for all queued work. A step returns before that is done on a GPU, and in JAX on a CPU too."""
    if torch := sys.modules.get("torch"):
        for backend in (torch.cuda, getattr(torch, "xpu", None)):
            if backend and backend.is_initialized():
                backend.synchronize()
    if jax := sys.modules.get("jax"):
        jax.block_until_ready(jax.live_arrays())
    if (
        (tf := sys.modules.get("tensorflow"))
        and tf.executing_eagerly()
        and tf.config.get_visible_devices("GPU")
    ):
        for device in tf.config.list_logical_devices("GPU"):
            if "/job:" not in device.name or _is_own_task(device.name):
                with tf.device(device.name):
                    tf.raw_ops.SyncDevice()


def world_size() -> int:
    """Return how many processes train together, or 0 if nothing tells."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return int(distributed.get_world_size())
    return next(
        (int(os.environ[name]) for name in _SIZE_VARIABLES if os.environ.get(name, "").isdecimal()), 0
    )


def _is_own_task(device: str) -> bool:
    task = json.loads(os.environ.get("TF_CONFIG") or "{}").get("task", {})
    return device.startswith(f"/job:{task.get('type')}/replica:0/task:{task.get('index')}/")
