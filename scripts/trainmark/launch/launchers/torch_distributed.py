"""Starts a process for each worker, with the variables that torchrun would give it.

torchrun itself would spend seconds on importing PyTorch, listen on every interface, and pin no rank.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from trainmark.launch.launchers.worker import training_process
from trainmark.launch.node_context import NodeContext
from trainmark.launch.placement import merged
from trainmark.launch.process import Launch

_GLOO_INTERFACE = "GLOO_SOCKET_IFNAME"


@contextmanager
def launch(context: NodeContext) -> Iterator[Launch]:
    address, port = context.exchange([context.address, *context.free_ports(1)])[0]
    shared = gloo_interface(context) | {"MASTER_ADDR": address, "MASTER_PORT": str(port)}
    # NCCL's direct paths between GPUs are surest where each rank sees them all.
    shared["CUDA_VISIBLE_DEVICES"] = ",".join(merged(context.slots).gpus)
    yield Launch(
        [
            training_process(context, slot, f"rank{rank}").with_env(shared | rank_variables(context, rank))
            for rank, slot in context.ranks.items()
        ]
    )


def gloo_interface(context: NodeContext) -> dict[str, str]:
    """Tell Gloo the run's interface. The host's name may be loopback on a cluster, and public elsewhere."""
    is_chosen = _GLOO_INTERFACE in context.settings.env or (
        context.nodes > 1 and _GLOO_INTERFACE in os.environ
    )
    return {} if is_chosen else {_GLOO_INTERFACE: context.interface}


def rank_variables(context: NodeContext, rank: int, sees_one_gpu: bool = False) -> dict[str, str]:
    """Return torchrun's variables for a rank. One that sees only its own GPU has the local rank 0."""
    on_node = len(context.slots)
    local, local_size = (0, 1) if sees_one_gpu else (rank % on_node, on_node)
    values = {
        "RANK": rank,
        "WORLD_SIZE": on_node * context.nodes,
        "LOCAL_RANK": local,
        "LOCAL_WORLD_SIZE": local_size,
    }
    return {name: str(value) for name, value in values.items()}
