"""Runs Horovod's RayExecutor, on a private Ray or on the cluster at `ray_address`."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any

from trainmark.launch.launchers.worker import training_process, training_ranks
from trainmark.launch.node_context import NodeContext
from trainmark.launch.placement import merged
from trainmark.launch.process import Launch, Process
from trainmark.schema.files import run_dir
from trainmark.schema.settings_data import from_stored, to_stored
from trainmark.system import datasets
from trainmark.system.secrets import secret_env

_QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_DEDUP_LOGS": "0"}
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_OBJECT_STORE_BYTES = 80 * 2**20  # the least that Ray takes; gradients do not pass through it
_TIMEOUT_SECONDS = 600


@contextmanager
def launch(context: NodeContext) -> Iterator[Launch]:
    is_private = not context.settings.strategy_args.ray_address
    ranks = training_ranks(context)
    assert context.spec.training
    task = {
        "stored": to_stored(context.settings),
        "repeat": context.repeat,
        "data": str(datasets.data_location(context.spec.training)),
        "run_dir": str(run_dir(context.spec.cell, context.repeat)),
    }
    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as scratch:
        arguments = json.dumps([task, [*map(asdict, ranks)], scratch])
        env = (
            training_process(context, merged(context.slots), "").env
            | _QUIET
            | (_LOOPBACK_ONLY if is_private else {})
        )
        yield Launch(
            [Process([sys.executable, "-P", "-m", __name__, arguments], env, context.cores)], ranks=ranks
        )


def _drive(task: dict[str, Any], ranks: list[dict[str, Any]], scratch: str) -> None:
    import ray
    from horovod.ray import RayExecutor
    from ray.util.queue import Queue

    settings = from_stored(task["stored"])
    ranks = [rank | {"env": secret_env.reveal(rank["env"])} for rank in ranks]
    on_gpu, address = settings.on_gpu, settings.strategy_args.ray_address
    if address:
        # Its nodes have their own cores, GPUs and Horovod.
        own = {
            name: text
            for name, text in ranks[0]["env"].items()
            if name not in ("CUDA_VISIBLE_DEVICES", "PYTHONPATH")
        }
        ranks = [{"env": own, "cores": []}] * settings.workers
        ray.init(address, log_to_driver=False)
    else:
        ray.init(
            "local",
            num_cpus=len(ranks) * settings.threads,
            num_gpus=len(ranks) if on_gpu else 0,
            include_dashboard=False,
            log_to_driver=False,
            object_store_memory=_OBJECT_STORE_BYTES,
            _temp_dir=scratch,
        )
    executor = RayExecutor(
        RayExecutor.create_settings(timeout_s=_TIMEOUT_SECONDS),
        num_workers=len(ranks),
        cpus_per_worker=settings.threads,
        use_gpu=on_gpu,
    )
    lines = Queue(actor_options={"num_cpus": 0})
    _guard_rendezvous(ray.util.get_node_ip_address())
    executor.start(extra_env_vars={"HOROVOD_GLOO_TIMEOUT_SECONDS": _TIMEOUT_SECONDS})
    # Only handed on: it runs, and imports TensorFlow, in the actors.
    work = import_module("trainmark.train.ray_actor").work_as_actor
    running = executor.run_remote(work, args=[task, ranks, str(Path.cwd()), lines])
    failed = False
    while running and not failed:
        done, running = ray.wait(running, timeout=1)
        sys.stdout.writelines(lines.get_nowait_batch(lines.size()))
        try:
            failed = not all(ray.get(done))
        except ray.exceptions.RayActorError:
            sys.exit("RayActorError: a worker died")
    sys.stdout.flush()
    # The runner ends a private Ray faster than Ray does; a cluster frees what a driver leaves.
    os._exit(int(failed))


def _guard_rendezvous(address: str) -> None:
    """Replace RayExecutor's server, which would take anyone's writes, on every interface."""
    from horovod.ray import runner

    from trainmark.launch.network.horovod_server import GuardedServer

    establish = runner.Coordinator.establish_rendezvous
    runner.RendezvousServer = GuardedServer
    runner.Coordinator.establish_rendezvous = lambda own: establish(own) | own.rendezvous.listen_on(address)


if __name__ == "__main__":
    _drive(*json.loads(sys.argv[1]))
