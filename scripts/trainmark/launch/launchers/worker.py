"""Builds the process of one worker, which every launcher then adds its own variables to."""

import os
import time
from collections.abc import Iterable
from dataclasses import replace

from trainmark.launch import tuning
from trainmark.launch.launchers.watching import keeping_the_hook, watch_variables
from trainmark.launch.node_context import NodeContext
from trainmark.launch.placement import Slot
from trainmark.launch.process import Process, resource_environment, with_setup_lines
from trainmark.schema import catalog
from trainmark.schema.files import spec_path
from trainmark.system import datasets, listening, network
from trainmark.system.folders import PACKAGE
from trainmark.system.interpreter import Interpreter, first_imports
from trainmark.system.secrets import secret_env
from trainmark.train.pacing.energy import OWN_GPUS


def training_process(context: NodeContext, slot: Slot, name: str) -> Process:
    """Return a process of built-in training."""
    settings = context.spec.training
    assert settings
    arguments = [
        Interpreter.of(settings).executable,
        str(PACKAGE / "train/__main__.py"),
        str(spec_path(context.spec.cell)),
        str(context.repeat),
        str(datasets.data_location(settings)),
    ]
    env = {"TRAINMARK_LAUNCHED_AT": f"{time.time():.3f}"}
    if settings.framework == catalog.TENSORFLOW:
        env["KERAS_BACKEND"] = "tensorflow"
    env |= tuning.environment(settings) | settings.env
    return worker_process(
        context, slot, name, arguments, env, may_reach_other_hosts=bool(settings.strategy_args.ray_address)
    )


def training_ranks(context: NodeContext) -> list[Process]:
    """Return a process of built-in training for each of the node's ranks, in their order."""
    return [training_process(context, slot, f"rank{rank}") for rank, slot in context.ranks.items()]


def worker_process(
    context: NodeContext,
    slot: Slot,
    name: str,
    arguments: list[str],
    env: dict[str, str],
    may_reach_other_hosts: bool,
) -> Process:
    """Return a process that runs in the cell's environment, after its setup lines, and on its slot.

    A plain command, or a Ray cluster, may reach hosts of which we know nothing.
    """
    settings = context.settings
    interpreter, env = Interpreter.of(settings), resource_environment(settings, slot) | env
    if context.spec.uses_horovod:
        from trainmark import horovod  # other runs need not wait for its import

        env |= horovod.for_run(context.spec).search_paths(os.environ | env)
    if settings.on_gpu:
        is_local = context.nodes == 1 and not may_reach_other_hosts
        env |= network.nccl_variables(settings.env, context.nodes, is_local)
        env |= {OWN_GPUS: ",".join(slot.gpus)}
    env |= first_imports(os.environ | env)
    env |= interpreter.activation(env if interpreter.image else os.environ | env)
    env |= watch_variables(settings)
    settings = replace(settings, setup=[keeping_the_hook(line, settings) for line in settings.setup])
    return Process(with_setup_lines(settings, interpreter.prefixed(arguments)), env, slot.cores, name)


def with_confined_servers(context: NodeContext, process: Process, ports: Iterable[int] = ()) -> Process:
    """Keep the process's servers on these ports, or all its servers, to the address that the run uses."""
    env = os.environ | secret_env.reveal(process.env)
    return process.with_env(listening.only_on(context.address, ports, env))
