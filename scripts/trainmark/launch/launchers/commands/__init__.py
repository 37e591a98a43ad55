"""The launchers of a user's own command, and what they share."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trainmark.launch.launchers.torch_distributed import gloo_interface, rank_variables
from trainmark.launch.launchers.watching import keeping_the_hook
from trainmark.launch.launchers.worker import with_confined_servers, worker_process
from trainmark.launch.node_context import NodeContext
from trainmark.launch.placement import Slot, merged
from trainmark.launch.process import Process
from trainmark.schema.files import run_dir
from trainmark.schema.launchers import launcher_of
from trainmark.system import placeholders
from trainmark.system.folders import PACKAGE
from trainmark.system.interpreter import Interpreter
from trainmark.system.secrets import secret_env
from trainmark.system.shell import fill_command


class NodeCommand:
    """A cell's command on one node, with the values of its placeholders."""

    def __init__(self, context: NodeContext, folder: str) -> None:
        """`folder` is on the command's PYTHONPATH, and lasts as long as the run."""
        settings = context.settings
        self._context, self._launcher, self.folder = context, launcher_of(settings), folder
        address, self._port = context.exchange([context.address, *context.free_ports(1)])[0]
        self.values = placeholders.setting_values(settings, context.repeat) | {
            "repeat": str(context.repeat),
            "run_dir": str(run_dir(context.spec.cell, context.repeat).resolve()),
            "python": Interpreter.of(settings).executable,
            "node_rank": str(context.node),
            "master_addr": address,
            "master_port": str(self._port),
        }
        if settings.shell_folder:
            self.values = dict(settings.params)
        self.template = settings.shell_command
        self._env = secret_env.fill(settings.env, self.values)
        python_path = secret_env.reveal(self._env).get("PYTHONPATH", os.environ.get("PYTHONPATH"))
        self._env["PYTHONPATH"] = os.pathsep.join(filter(None, [python_path, folder]))
        self._may_listen = self._launcher.starts_ranks or "master_port" in placeholders.used_by(settings)
        if self._may_listen or self._launcher.has_ranks:
            self._env |= gloo_interface(context)
        # MPI tells Horovod the true local ranks, whatever the variables say.
        sees_node = getattr(settings, "gpu_visibility", "") == "node"
        self._ranks_see_all_gpus = sees_node or context.spec.needs_mpirun
        self.rank_sees_one_gpu = settings.on_gpu and not self._ranks_see_all_gpus

    @property
    def text(self) -> str:
        return fill_command(self.template, self.values)

    def for_node(self, text: str) -> Process:
        """Return one process that has the cores and GPUs of all the node's workers."""
        context = self._context
        # Untagged on one node, so that the tags of the program's own launcher stay first.
        return self._process(
            text, merged(context.slots), f"node{context.node}" if context.nodes > 1 else "", {}
        )

    def for_rank(self, rank: int, env: dict[str, str] | None = None) -> Process:
        """Return the process of one worker, with torchrun's variables and those of `env`."""
        slot = self._context.ranks[rank]
        if self._ranks_see_all_gpus:
            slot = slot._replace(gpus=merged(self._context.slots).gpus)
        master = {"MASTER_ADDR": self.values["master_addr"], "MASTER_PORT": self.values["master_port"]}
        env = rank_variables(self._context, rank, self.rank_sees_one_gpu) | (env or {}) | master
        return self._process(self.text, slot, f"rank{rank}", env)

    def _process(self, text: str, slot: Slot, name: str, env: dict[str, str]) -> Process:
        # pipefail: `train.py | tee log` must not hide a crash.
        arguments = ["bash", "-o", "pipefail", "-c", keeping_the_hook(text, self._context.settings)]
        process = worker_process(
            self._context,
            slot,
            name,
            arguments,
            env | self._env,
            may_reach_other_hosts=not self._launcher.has_ranks,
        )
        return with_confined_servers(self._context, process, [self._port]) if self._may_listen else process


@contextmanager
def command_on(context: NodeContext) -> Iterator[NodeCommand]:
    """Prepare the command, with a folder in which any interpreter finds our package and no other."""
    with tempfile.TemporaryDirectory(prefix="trainmark-", ignore_cleanup_errors=True) as folder:
        Path(folder, "trainmark").symlink_to(PACKAGE)
        yield NodeCommand(context, folder)
