"""Launchers say which processes make up a run on one node.

Each is a module with a context manager `launch(context)`. schema/launchers.py declares what it can do.
"""

from contextlib import AbstractContextManager
from importlib import import_module

from trainmark.launch.node_context import NodeContext
from trainmark.launch.process import Launch
from trainmark.schema.launchers import launcher_of


def launch_for(context: NodeContext) -> AbstractContextManager[Launch]:
    module = import_module(f"{__name__}.{launcher_of(context.settings).module}")
    launch: AbstractContextManager[Launch] = module.launch(context)
    return launch
