"""A launcher is a module with a context manager `launch(site)`, which gives a node's processes."""

import os
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager
from importlib import import_module

from trainmark import store as store
from trainmark.horovod import for_run
from trainmark.launch import tuning
from trainmark.launch.node_context import Site
from trainmark.launch.placement import Slot
from trainmark.launch.process import Launch, Process, after_setup, resource_environment
from trainmark.schema import catalog as catalog
from trainmark.schema.files import spec_path
from trainmark.schema.spec import Spec
from trainmark.system import datasets, listening, network
from trainmark.system.folders import PACKAGE
from trainmark.system.interpreter import Interpreter, first_imports
from trainmark.system.secrets import secret_env
from trainmark.train.energy import OWN_GPUS


def launcher_name(spec: Spec) -> str:
    return spec.training.strategy_facts.launcher if spec.training else "command"


def launch_for(site: Site) -> AbstractContextManager[Launch]:
    launch: AbstractContextManager[Launch] = import_module(f"{__name__}.{launcher_name(site.spec)}").launch(
        site
    )
    return launch


def trainer(site: Site, slot: Slot, name: str) -> Process:
    """A process of built-in training."""
    spec = site.spec
    assert spec.training
    arguments = [
        Interpreter.of(spec.settings).executable,
        str(PACKAGE / "train/__main__.py"),
        str(spec_path(spec.cell)),
    ]
    arguments += [str(site.repeat), str(datasets.data_location(spec.training))]
    ours = {"TRAINMARK_LAUNCHED_AT": f"{time.time():.3f}"}
    if spec.training.framework == catalog.TENSORFLOW:
        ours["KERAS_BACKEND"] = "tensorflow"
    ours |= tuning.environment(spec.training)
    return worker_process(site, slot, name, arguments, ours | spec.settings.env)


def listening_only_here(site: Site, process: Process, ports: Iterable[int] = ()) -> Process:
    """Keeps the process's servers on these ports, or all of them, to the address that the run uses."""
    env = os.environ | secret_env.reveal(process.env)
    return process.with_env(listening.only_on(site.address, ports, env))


def _stays_on_one_node(site: Site) -> bool:
    """A plain command, or a Ray cluster, may reach machines of which we know nothing."""
    command = site.spec.command
    we_start_ranks = command.has_ranks if command else not site.settings.strategy_args.ray_address
    return site.nodes == 1 and we_start_ranks


def worker_process(site: Site, slot: Slot, name: str, arguments: list[str], env: dict[str, str]) -> Process:
    """In the cell's environment, after its setup lines, and on its slot."""
    interpreter, env = Interpreter.of(site.settings), resource_environment(site.settings, slot) | env
    if site.spec.uses_horovod:
        env |= for_run(site.spec).search_paths(os.environ | env)
    if site.settings.on_gpu:
        env |= network.nccl_variables(site.settings.env, site.nodes, _stays_on_one_node(site))
        env |= {OWN_GPUS: ",".join(slot.gpus)}
    env |= first_imports(os.environ | env)
    env |= interpreter.activation(os.environ | env)
    return Process(after_setup(site.settings, interpreter.wrapped(arguments)), env, slot.cores, name)
