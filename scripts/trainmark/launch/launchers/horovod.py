"""Starts a process for each worker, which finds the others through Gloo's rendezvous.

`horovodrun` would do this too, but it spends seconds on importing TensorFlow, listens on every interface,
needs ssh, and cannot pin a rank.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from trainmark.launch.launchers.worker import training_ranks
from trainmark.launch.network.rendezvous import ADDRESS_VARIABLE, Rendezvous
from trainmark.launch.node_context import NodeContext
from trainmark.launch.process import Launch, Process
from trainmark.system.secrets import secret_env

# Gloo gives up after 30 s by default, less than ranks can lie apart while they import and trace.
_TIMEOUT_SECONDS = "600"


def launch(context: NodeContext) -> AbstractContextManager[Launch]:
    return as_horovod_ranks(context, training_ranks(context))


@contextmanager
def as_horovod_ranks(context: NodeContext, processes: list[Process]) -> Iterator[Launch]:
    """Give the processes the variables of Horovod's ranks, and serve their rendezvous."""
    if context.spec.needs_mpirun:
        yield Launch(processes)  # mpirun has started this node's runners, and their ranks inherit from it
        return
    with Rendezvous(context.address) as server:
        server_env = context.exchange(server.variables)[0]
        # Hidden, since run.json records each process's variables.
        server_env[ADDRESS_VARIABLE] = secret_env.carry(ADDRESS_VARIABLE, server_env[ADDRESS_VARIABLE])
        shared = {
            "SIZE": len(processes) * context.nodes,
            "LOCAL_SIZE": len(processes),
            "CROSS_SIZE": context.nodes,
        }
        shared |= {"CROSS_RANK": context.node}
        ranks = [
            process.with_env(gloo_environment(context, **shared, RANK=rank, LOCAL_RANK=local) | server_env)
            for local, (rank, process) in enumerate(zip(context.ranks, processes, strict=True))
        ]
        yield Launch(
            ranks, after_start=threading.Thread(target=server.serve_forever, args=(60,), daemon=True).start
        )


def gloo_environment(context: NodeContext, **more: object) -> dict[str, str]:
    timeout = (os.environ | context.settings.env).get("HOROVOD_GLOO_TIMEOUT_SECONDS", _TIMEOUT_SECONDS)
    values = {
        "HOSTNAME": f"node{context.node}",
        "CONTROLLER": "gloo",
        "CPU_OPERATIONS": "gloo",
        "GLOO_IFACE": context.interface,
        "GLOO_TIMEOUT_SECONDS": timeout,
    }
    return {f"HOROVOD_{name}": str(value) for name, value in (values | more).items()}
