"""Workers on their slots; the servers in turn over the nodes, and the coordinator on the first."""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from trainmark.launch.launchers import listening_only_here, trainer
from trainmark.launch.launchers.multi_worker import tf_config
from trainmark.launch.node_context import Site
from trainmark.launch.placement import Slot
from trainmark.launch.process import Launch, Process


@contextmanager
def launch(site: Site) -> Iterator[Launch]:
    servers = len(range(site.node, site.settings.strategy_args.parameter_servers, site.nodes))
    # In one go, so that no port is handed out twice.
    ports = site.free_ports(1 + servers + len(site.slots))
    own = [f"{site.address}:{port}" for port in ports]
    nodes = site.exchange({"chief": own[:1], "ps": own[1 : 1 + servers], "worker": own[1 + servers :]})
    cluster = {role: [address for node in nodes for address in node[role]] for role in ("ps", "worker")}
    cluster["chief"] = nodes[0]["chief"]
    hosts = [host for host in site.exchange(socket.gethostname()) for _ in site.slots]
    anywhere = Slot(site.cores, gpus=[])

    def server(role: str, index: int, slot: Slot) -> Process:
        process = trainer(site, slot, f"{role}{index}").with_env(tf_config(cluster, role, index))
        return replace(process.with_env({"TRAINMARK_ROLE": "server"}), serves=True)

    processes = [server("worker", rank, slot) for rank, slot in site.ranks.items()]
    processes += [server("ps", cluster["ps"].index(address), anywhere) for address in nodes[site.node]["ps"]]
    if site.node == 0:
        coordinator = trainer(site, anywhere, "rank0").with_env(tf_config(cluster, "chief", 0))
        processes.insert(0, coordinator.with_env({"TRAINMARK_WORKER_HOSTS": json.dumps(hosts)}))
    processes = [listening_only_here(site, process, ports) for process in processes]
    yield Launch(processes, is_over=site.first_node_has_ended)
