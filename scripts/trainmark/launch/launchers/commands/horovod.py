"""Starts the command once for each worker, as a rank of Horovod."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from trainmark.launch.launchers.commands import command_on
from trainmark.launch.launchers.horovod import as_horovod_ranks
from trainmark.launch.node_context import NodeContext
from trainmark.launch.process import Launch, Process


@contextmanager
def launch(context: NodeContext) -> Iterator[Launch]:
    with (
        command_on(context) as command,
        as_horovod_ranks(context, [command.for_rank(rank) for rank in context.ranks]) as connected,
    ):
        ranks = connected.processes
        if command.rank_sees_one_gpu:
            ranks = [_as_only_rank_of_its_node(rank) for rank in ranks]
        yield replace(connected, processes=ranks, command=command.text)


def _as_only_rank_of_its_node(process: Process) -> Process:
    """Give a rank the local rank 0, because scripts pick `gpus[hvd.local_rank()]`."""
    rank, size = process.env["HOROVOD_RANK"], process.env["HOROVOD_SIZE"]
    values = {
        "LOCAL_RANK": "0",
        "LOCAL_SIZE": "1",
        "CROSS_RANK": rank,
        "CROSS_SIZE": size,
        "HOSTNAME": f"rank{rank}",
    }
    return process.with_env({f"HOROVOD_{name}": value for name, value in values.items()})
