"""Starts the workers, parameter servers that are spread over the nodes, and a coordinator on the first."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from trainmark.launch.launchers.multi_worker import tf_config
from trainmark.launch.launchers.worker import training_process, with_confined_servers
from trainmark.launch.node_context import NodeContext
from trainmark.launch.placement import Slot
from trainmark.launch.process import Launch, Process
from trainmark.schema.hosts import own_name


@contextmanager
def launch(context: NodeContext) -> Iterator[Launch]:
    servers = len(range(context.node, context.settings.strategy_args.parameter_servers, context.nodes))
    # In one go, so that no port is handed out twice.
    ports = context.free_ports(1 + servers + len(context.slots))
    own = [f"{context.address}:{port}" for port in ports]
    nodes = context.exchange({"chief": own[:1], "ps": own[1 : 1 + servers], "worker": own[1 + servers :]})
    cluster = {role: [address for node in nodes for address in node[role]] for role in ("ps", "worker")}
    cluster["chief"] = nodes[0]["chief"]
    hosts = [host for host in context.exchange(own_name()) for _ in context.slots]
    anywhere = Slot(context.cores, gpus=[])

    def server(role: str, index: int, slot: Slot) -> Process:
        process = training_process(context, slot, f"{role}{index}").with_env(tf_config(cluster, role, index))
        return replace(process.with_env({"TRAINMARK_ROLE": "server"}), is_server=True)

    processes = [server("worker", rank, slot) for rank, slot in context.ranks.items()]
    processes += [
        server("ps", cluster["ps"].index(address), anywhere) for address in nodes[context.node]["ps"]
    ]
    if context.node == 0:
        coordinator = training_process(context, anywhere, "rank0").with_env(tf_config(cluster, "chief", 0))
        processes.insert(0, coordinator.with_env({"TRAINMARK_WORKER_HOSTS": json.dumps(hosts)}))
    processes = [with_confined_servers(context, process, ports) for process in processes]
    yield Launch(processes, is_over=context.first_node_has_ended)
