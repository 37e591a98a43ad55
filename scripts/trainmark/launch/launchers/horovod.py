"""A process per worker, which finds the others through Gloo's rendezvous.

`horovodrun` would do this too, but it spends seconds on importing TensorFlow, listens on every interface,
needs ssh, and cannot pin a rank.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from trainmark.launch.launchers import trainer
from trainmark.launch.network.rendezvous import ADDRESS_VARIABLE, Rendezvous
from trainmark.launch.node_context import Site
from trainmark.launch.process import Launch, Process
from trainmark.system.secrets import secret_env

# Gloo gives up after 30 s by default, less than ranks can lie apart while they import and trace.
_PATIENCE_SECONDS = "600"


def launch(site: Site) -> AbstractContextManager[Launch]:
    return as_horovod_ranks(site, [trainer(site, slot, f"rank{rank}") for rank, slot in site.ranks.items()])


@contextmanager
def as_horovod_ranks(site: Site, processes: list[Process]) -> Iterator[Launch]:
    if site.spec.needs_mpirun:
        yield Launch(processes)  # mpirun has started this node's runners, and their ranks inherit from it
        return
    with Rendezvous(site.address) as server:
        way = site.exchange(server.variables)[0]
        # Hidden, since run.json records each process's variables.
        way[ADDRESS_VARIABLE] = secret_env.carry(ADDRESS_VARIABLE, way[ADDRESS_VARIABLE])
        shared = {"SIZE": len(processes) * site.nodes, "LOCAL_SIZE": len(processes), "CROSS_SIZE": site.nodes}
        shared |= {"CROSS_RANK": site.node}
        ranks = [
            process.with_env(gloo_environment(site, **shared, RANK=rank, LOCAL_RANK=local) | way)
            for local, (rank, process) in enumerate(zip(site.ranks, processes, strict=True))
        ]
        yield Launch(
            ranks, after_start=threading.Thread(target=server.serve_forever, args=(60,), daemon=True).start
        )


def gloo_environment(site: Site, **more: object) -> dict[str, str]:
    patience = (os.environ | site.settings.env).get("HOROVOD_GLOO_TIMEOUT_SECONDS", _PATIENCE_SECONDS)
    values = {
        "HOSTNAME": f"node{site.node}",
        "CONTROLLER": "gloo",
        "CPU_OPERATIONS": "gloo",
        "GLOO_IFACE": site.interface,
        "GLOO_TIMEOUT_SECONDS": patience,
    }
    return {f"HOROVOD_{name}": str(value) for name, value in (values | more).items()}
