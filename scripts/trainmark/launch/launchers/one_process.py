"""Starts one process that has the cores and GPUs of all workers."""

from collections.abc import Iterator
from contextlib import contextmanager

from trainmark.launch.launchers.worker import training_process
from trainmark.launch.node_context import NodeContext
from trainmark.launch.placement import merged
from trainmark.launch.process import Launch


@contextmanager
def launch(context: NodeContext) -> Iterator[Launch]:
    yield Launch([training_process(context, merged(context.slots), "rank0")])
