"""Tells whether each rank has batches of its own. Under tensor or pipeline parallelism several share one."""

from __future__ import annotations

from typing import Any

import torch


def group_size() -> int:
    """Return the number of ranks that `torch.distributed` joins."""
    distributed = torch.distributed
    return (
        int(distributed.get_world_size())
        if distributed.is_available() and distributed.is_initialized()
        else 1
    )


def data_parallel_size(layers: list[Any]) -> int:
    """Return over how many ranks DDP or FSDP spreads the batches of the model with these layers, or 0."""
    for layer in layers:
        # By name, since FSDP is slow to import, and has moved between versions.
        classes = {each.__name__ for each in type(layer).__mro__}
        if classes & {"DistributedDataParallel", "FullyShardedDataParallel"}:
            # Other libraries have classes of these names, without the groups.
            group, replicas = (getattr(layer, name, None) for name in ("process_group", "_inter_node_pg"))
            return int(group.size() * (replicas.size() if replicas else 1)) if group else 0
        if "FSDPModule" in classes:
            return min(map(_sharded_over, layer.parameters()), default=0)
    return 0


def _sharded_over(parameter: Any) -> int:
    """Return the ranks of a parameter of `fully_shard`, or 0 if tensor parallelism splits it too."""
    if not hasattr(parameter, "placements"):
        return 0
    is_only_sharded = all(placement.is_replicate() for placement in parameter.placements[:-1])
    return int(parameter.device_mesh.size()) if is_only_sharded else 0
