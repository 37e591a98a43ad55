"""A process per worker, with the variables that torchrun would give it.

torchrun itself would spend seconds on importing PyTorch, listen on every interface, and pin no rank.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from trainmark.launch.launchers import trainer
from trainmark.launch.node_context import Site
from trainmark.launch.placement import joined
from trainmark.launch.process import Launch

_GLOO_INTERFACE = "GLOO_SOCKET_IFNAME"


@contextmanager
def launch(site: Site) -> Iterator[Launch]:
    address, port = site.exchange([site.address, *site.free_ports(1)])[0]
    shared = gloo_interface(site) | {"MASTER_ADDR": address, "MASTER_PORT": str(port)}
    # NCCL's direct paths between GPUs are surest where each rank sees them all.
    shared["CUDA_VISIBLE_DEVICES"] = ",".join(joined(site.slots).gpus)
    yield Launch(
        [
            trainer(site, slot, f"rank{rank}").with_env(shared | rank_variables(site, rank))
            for rank, slot in site.ranks.items()
        ]
    )


def gloo_interface(site: Site) -> dict[str, str]:
    """Gloo would go by the host's name, which may be loopback on a cluster, and public elsewhere."""
    is_chosen = _GLOO_INTERFACE in site.settings.env or (site.nodes > 1 and _GLOO_INTERFACE in os.environ)
    return {} if is_chosen else {_GLOO_INTERFACE: site.interface}


def rank_variables(site: Site, rank: int, is_alone: bool = False) -> dict[str, str]:
    """For a rank that sees only its own GPU, the local rank is that GPU's index."""
    here = len(site.slots)
    local, local_size = (0, 1) if is_alone else (rank % here, here)
    values = {
        "RANK": rank,
        "WORLD_SIZE": here * site.nodes,
        "LOCAL_RANK": local,
        "LOCAL_WORLD_SIZE": local_size,
    }
    return {name: str(value) for name, value in values.items()}
