"""Starts torchrun on each node, which starts the script once for each worker."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from trainmark.launch.launchers.commands import NodeCommand, command_on
from trainmark.launch.node_context import NodeContext
from trainmark.launch.process import Launch
from trainmark.system import placeholders
from trainmark.system.folders import PACKAGE
from trainmark.system.shell import fill_command

# launch/output.py finds the tags by their last byte, and removes it.
_TAG_BY_GLOBAL_RANK = r"TORCHELASTIC_LOG_LINE_PREFIX_TEMPLATE=$'[rank${rank}]: \x1f'"


@contextmanager
def launch(context: NodeContext) -> Iterator[Launch]:
    wrapper = (PACKAGE / "train/backends/torch/torchrun.py").read_text()
    with command_on(context) as command:
        process = command.for_node(_torchrun_command(context, command, ["-c", wrapper]))
        shown = _torchrun_command(context, command, ["-m", "torch.distributed.run"])
        yield Launch([replace(process, relays_ranks=True)], shown)


def _torchrun_command(context: NodeContext, command: NodeCommand, program: list[str]) -> str:
    script, values = command.template, command.values
    options = {
        "nnodes": context.nodes,
        "nproc-per-node": len(context.slots),
        "node-rank": context.node,
        "master-addr": values["master_addr"],
        "master-port": values["master_port"],
        "tee": 3,  # tags each rank's output and errors
        "log-dir": f"{command.folder}/torchrun-logs",
    }
    words = [values["python"], *program, *(f"--{name}={value}" for name, value in options.items())]
    # Without it, torchrun would refuse a script's --log or --n as an ambiguous option of its own.
    end_of_options = "" if placeholders.fill_text(script, values).lstrip().startswith("-") else "-- "
    return fill_command(f"{_TAG_BY_GLOBAL_RANK} {shlex.join(words)} {end_of_options}{script}", values)
