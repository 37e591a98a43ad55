"""Whether one host has what a cell asks for."""

import re

from trainmark.messages.plan import SkipMessage
from trainmark.messages.pool import PoolMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.pool import Host, Reach
from trainmark.schema.settings import Settings

_FEATURE = r"[\w.:=+-]+"


def gpus_per_node(settings: Settings) -> int:
    return settings.gpus_needed // settings.nodes


def cores_per_node(settings: Settings) -> int:
    return settings.threads * max(settings.worker_counts) // settings.nodes


def why_unfit(host: Host, settings: Settings, reach: Reach) -> Diagnostic | None:
    if constraint := settings.constraint:
        if (is_met := meets(constraint, host.features)) is None:
            return PoolMessage.POOL_CONSTRAINT_UNKNOWN(constraint=constraint)
        if not is_met:
            return PoolMessage.POOL_LACKS_FEATURES(host=host.name, constraint=constraint)
    if (gpus := gpus_per_node(settings)) > len(host.gpus):
        return PoolMessage.POOL_LACKS_GPUS(needed=gpus, present=len(host.gpus) or "none", host=host.name)
    if settings.gpu_type and not _has_type(host, settings.gpu_type, gpus):
        return PoolMessage.POOL_LACKS_GPU_TYPE(gpu_type=settings.gpu_type, host=host.name)
    needs_nccl = settings.gpus_needed > 1 and settings.strategy_args.transport not in ("gloo", "mpi")
    if needs_nccl and any("MIG" in model for model in host.gpus[:gpus]):
        return SkipMessage.SEVERAL_MIG_SLICES()
    # On a whole machine that is too small a run shares cores, as a local one does, and the report says so.
    cores, needed = host.hardware["cores"], cores_per_node(settings)
    if reach is Reach.SRUN and cores < needed <= host.installed_cores:
        return PoolMessage.POOL_LACKS_CORES(needed=needed, present=cores, host=host.name)
    return None


def _has_type(host: Host, wanted: str, gpus: int) -> bool:
    """Go by Slurm's types, or without those by the words of the model, as a100 in NVIDIA A100-SXM4-80GB."""
    if any(host.gpu_types):
        return set(host.gpu_types) == {wanted}
    return all(_words(wanted) <= _words(model) for model in host.gpus[:gpus])


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z\d]+", name.lower()))


def meets(constraint: str, features: tuple[str, ...]) -> bool | None:
    """Work out a constraint from left to right, as Slurm does. Return None if it has counts or brackets."""
    text = re.sub(_FEATURE, lambda name: "1" if name[0] in features else "0", constraint.replace(" ", ""))

    def combined(found: re.Match[str]) -> str:
        return (max if found[2] == "|" else min)(found[1], found[3])

    before = ""
    while text != before:
        before = text
        text = re.sub(r"(?<![^(])([01])([&|,])([01])", combined, re.sub(r"\(([01])\)", r"\1", text))
    return text == "1" if text in ("0", "1") else None
