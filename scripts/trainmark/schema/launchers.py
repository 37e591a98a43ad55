"""What each launcher can do. A launcher says which processes make up a run on one node.

To add one, write its module under launch/launchers/ and give it a line here.
"""

from functools import partial
from typing import NamedTuple

from trainmark.schema.settings import CommandSettings, ProbeSettings, Settings, TrainingSettings
from trainmark.schema.spec import Spec


class Launcher(NamedTuple):
    # Its module under launch/launchers/.
    module: str
    # Each worker is a process of its own, whoever starts it.
    has_ranks: bool = True
    # trainmark itself starts each of these processes, and so gives each its cores and its GPU.
    starts_ranks: bool = True
    spans_nodes: bool = True
    # Its processes can be stopped between two steps, so that cells can take turns.
    can_pair: bool = True
    # Its processes can be forked from a parent that has already imported the framework.
    can_fork: bool = False
    # Workers can join while it runs.
    is_elastic: bool = False
    # One of Horovod's drivers starts the ranks. It needs trainmark's own interpreter, and Gloo.
    has_driver: bool = False
    # Its ranks find each other through Horovod.
    uses_horovod: bool = False
    # It starts servers that would listen on every interface.
    has_open_servers: bool = False
    # It would probe addresses outside this machine, so it starts only in a network of its own.
    needs_private_network: bool = False
    # On a cluster, the program expects each worker to be a task of srun.
    needs_srun_tasks: bool = False
    # The command is only a script and its arguments, which the cell's interpreter runs.
    runs_script: bool = False
    # A package that it needs in the cell's interpreter, besides the framework of built-in training.
    package: str = ""


_Driver = partial(
    Launcher, starts_ranks=False, spans_nodes=False, can_pair=False, has_driver=True, uses_horovod=True
)

# By the names that the strategies in catalog.py give.
STRATEGY_LAUNCHERS = {
    "one_process": Launcher(
        "one_process", has_ranks=False, starts_ranks=False, spans_nodes=False, can_fork=True
    ),
    "horovod": Launcher("horovod", can_fork=True, uses_horovod=True),
    "multi_worker": Launcher("multi_worker", can_fork=True, has_open_servers=True),
    "parameter_server": Launcher("parameter_server", can_pair=False, can_fork=True, has_open_servers=True),
    "torch_distributed": Launcher("torch_distributed", can_fork=True),
    "elastic": _Driver("elastic", is_elastic=True, has_open_servers=True),
    "ray": _Driver("ray", needs_private_network=True, package="ray"),
}
# By the values of a command's `launcher`.
COMMAND_LAUNCHERS = {
    "none": Launcher("commands.plain", has_ranks=False, starts_ranks=False, spans_nodes=False),
    "horovod": Launcher("commands.horovod", uses_horovod=True),
    "srun": Launcher("commands.srun", needs_srun_tasks=True),
    "per_node": Launcher("commands.plain", has_ranks=False, starts_ranks=False),
    "torchrun": Launcher("commands.torchrun", starts_ranks=False, runs_script=True, package="torch"),
}
# One process on each node imports PyTorch, and then forks the ranks.
_PROBE_LAUNCHER = Launcher("probe", starts_ranks=False, can_pair=False)


def launcher_of(settings: Settings) -> Launcher:
    """Return the launcher of a cell. A kind of benchmark that names none has that of a plain command."""
    if isinstance(settings, TrainingSettings):
        return STRATEGY_LAUNCHERS[settings.strategy_facts.launcher]
    if isinstance(settings, ProbeSettings):
        return _PROBE_LAUNCHER
    name = settings.launcher if isinstance(settings, CommandSettings) else ""
    return COMMAND_LAUNCHERS[name or "none"]


def task_count(spec: Spec) -> int:
    """Return how many tasks srun or mpirun starts: one for each node, or else one for each worker."""
    settings = spec.settings
    has_srun_tasks = launcher_of(settings).needs_srun_tasks and settings.cluster
    return settings.workers if has_srun_tasks or spec.needs_mpirun else settings.nodes


def cores_per_task(spec: Spec) -> int:
    return spec.settings.threads * max(spec.settings.worker_counts) // task_count(spec)
