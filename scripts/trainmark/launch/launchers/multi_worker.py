"""A process per worker, which finds the others through TF_CONFIG."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from trainmark.launch.launchers import listening_only_here, trainer
from trainmark.launch.node_context import Site
from trainmark.launch.process import Launch


@contextmanager
def launch(site: Site) -> Iterator[Launch]:
    ports = site.free_ports(len(site.slots))
    own = [f"{site.address}:{port}" for port in ports]
    cluster = {"worker": [address for node in site.exchange(own) for address in node]}
    workers = [
        trainer(site, slot, f"rank{rank}").with_env(tf_config(cluster, "worker", rank))
        for rank, slot in site.ranks.items()
    ]
    yield Launch([listening_only_here(site, worker, ports) for worker in workers])


def tf_config(cluster: dict[str, list[str]], role: str, index: int) -> dict[str, str]:
    config = json.dumps({"cluster": cluster, "task": {"type": role, "index": index}})
    # gRPC would send the workers' traffic to a proxy that is meant for the internet.
    return {
        "TF_CONFIG": config,
        "no_grpc_proxy": ",".join(a.split(":")[0] for job in cluster.values() for a in job),
    }
