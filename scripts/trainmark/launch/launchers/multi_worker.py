"""Starts a process for each worker, which finds the others through TF_CONFIG."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from trainmark.launch.launchers.worker import training_process, with_confined_servers
from trainmark.launch.node_context import NodeContext
from trainmark.launch.process import Launch


@contextmanager
def launch(context: NodeContext) -> Iterator[Launch]:
    ports = context.free_ports(len(context.slots))
    own = [f"{context.address}:{port}" for port in ports]
    cluster = {"worker": [address for node in context.exchange(own) for address in node]}
    workers = [
        training_process(context, slot, f"rank{rank}").with_env(tf_config(cluster, "worker", rank))
        for rank, slot in context.ranks.items()
    ]
    yield Launch([with_confined_servers(context, worker, ports) for worker in workers])


def tf_config(cluster: dict[str, list[str]], role: str, index: int) -> dict[str, str]:
    config = json.dumps({"cluster": cluster, "task": {"type": role, "index": index}})
    # gRPC would send the workers' traffic to a proxy that is meant for the internet.
    return {
        "TF_CONFIG": config,
        "no_grpc_proxy": ",".join(a.split(":")[0] for job in cluster.values() for a in job),
    }
