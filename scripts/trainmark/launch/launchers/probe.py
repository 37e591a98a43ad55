"""Starts the one process that runs a node's probes, and beside it the one that reads the GPUs' health."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from trainmark.launch.launchers.torch_distributed import gloo_interface
from trainmark.launch.launchers.worker import worker_process
from trainmark.launch.node_context import NodeContext
from trainmark.launch.placement import merged
from trainmark.launch.process import Launch, Process
from trainmark.schema import probes
from trainmark.schema.files import spec_path
from trainmark.schema.hosts import own_name
from trainmark.schema.settings import ProbeSettings
from trainmark.system.folders import PACKAGE
from trainmark.system.interpreter import Interpreter


@contextmanager
def launch(context: NodeContext) -> Iterator[Launch]:
    settings, whole, name = context.settings, merged(context.slots), f"node{context.node}"
    assert isinstance(settings, ProbeSettings)
    nodes = context.exchange([own_name(), context.address, *context.free_ports(1)])
    _, address, port = nodes[0]
    layout = probes.Layout(
        hosts=[host for host, _, _ in nodes],
        node=context.node,
        cores=[slot.cores for slot in context.slots],
        gpus=whole.gpus,
        all_cores=context.cores,
    )
    arguments = [
        Interpreter.of(settings).executable,
        str(PACKAGE / "train/__main__.py"),
        "--probes",
        str(spec_path(context.spec.cell)),
        str(context.repeat),
    ]
    env = gloo_interface(context) | settings.env
    env |= {"MASTER_ADDR": address, "MASTER_PORT": str(port), probes.LAYOUT: json.dumps(asdict(layout))}
    worker = worker_process(context, whole, name, arguments, env, may_reach_other_hosts=False)
    # In our own interpreter, since the cell's may lack NVML's bindings. Its lines outlast a worker's crash.
    reader = [sys.executable, "-P", "-m", "trainmark.launch.monitors.gpu_faults", *whole.gpus]
    beside = [Process(reader, {}, context.cores, name, is_server=True)] * (probes.HEALTH in settings.probes)
    yield Launch([worker, *beside], ranks=[worker])
