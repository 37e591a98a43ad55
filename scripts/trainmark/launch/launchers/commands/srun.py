"""Starts the command once for each worker, with the variables of srun, so that it works without Slurm too."""

from collections.abc import Iterator
from contextlib import contextmanager

from trainmark.launch.launchers.commands import command_on
from trainmark.launch.launchers.torch_distributed import rank_variables
from trainmark.launch.node_context import NodeContext
from trainmark.launch.process import Launch


@contextmanager
def launch(context: NodeContext) -> Iterator[Launch]:
    with command_on(context) as command:
        ranks = [
            command.for_rank(rank, _slurm_variables(context, rank, command.rank_sees_one_gpu))
            for rank in context.ranks
        ]
        yield Launch(ranks, command.text)


def _slurm_variables(context: NodeContext, rank: int, sees_one_gpu: bool) -> dict[str, str]:
    values = rank_variables(context, rank, sees_one_gpu)
    return {
        "SLURM_PROCID": values["RANK"],
        "SLURM_NTASKS": values["WORLD_SIZE"],
        "SLURM_LOCALID": values["LOCAL_RANK"],
        "SLURM_NODEID": str(context.node),
    }
