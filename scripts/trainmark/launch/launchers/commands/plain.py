"""Starts the command once on each node."""

from collections.abc import Iterator
from contextlib import contextmanager

from trainmark.launch.launchers.commands import command_on
from trainmark.launch.node_context import NodeContext
from trainmark.launch.process import Launch


@contextmanager
def launch(context: NodeContext) -> Iterator[Launch]:
    with command_on(context) as command:
        yield Launch([command.for_node(command.text)], command.text)
