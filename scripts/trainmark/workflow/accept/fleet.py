"""Describes the surveyed nodes of a pool as the hosts that an acceptance judges."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from trainmark.extract.runs.floors import expected_figures
from trainmark.messages.accept import HostProblem
from trainmark.messages.errors import UserError
from trainmark.schema import pool
from trainmark.schema.nodes import Host, Kind

# How the names of the libraries begin that the trials run on. Another framework's version parts no peers.
_USED = ("python", "libc", "torch", "nvidia")


def fleet_of(surveyed: pool.Pool | None, withheld: Mapping[str, str], device: str) -> list[Host]:
    """Return those that answered, and then the others. `withheld` has the reasons of Slurm, by node."""
    nodes, missing = (surveyed.hosts, surveyed.missing) if surveyed else ((), {})
    if device == "gpu" and nodes and not any(map(_gpus_of, nodes)):
        raise UserError(
            "the config has device: gpu, and NVML finds no GPU on any node. Check nvidia-smi there. "
            "Under Slurm, ask for the GPUs, as in: salloc --gres=gpu:8"
        )
    missing = missing | {name: HostProblem.WITHHELD(state=state) for name, state in withheld.items()}
    hosts = [_host(node, [] if device == "cpu" else _gpus_of(node)) for node in nodes]
    whole = Counter(host.kind for host, node in zip(hosts, nodes, strict=True) if "torch" in node.libraries)
    return [
        *(host if host.kind in whole else _among_peers(host, whole) for host in hosts),
        *(Host(name, unreachable=why) for name, why in missing.items()),
    ]


def _among_peers(host: Host, kinds: Counter[Kind]) -> Host:
    """A host without PyTorch is no kind of its own, on which runs would fail with no peer to show it up."""
    alike = (
        kind for kind, _ in kinds.most_common() if kind._replace(libraries=host.kind.libraries) == host.kind
    )
    return replace(host, kind=next(alike, host.kind))


def _gpus_of(node: pool.Host) -> list[str]:
    """Return the models of the GPUs that answer. Slurm may hand out devices that are none."""
    return [model for model in node.gpus if model]


def _host(node: pool.Host, gpus: list[str]) -> Host:
    versions = {name: version for name, version in node.libraries.items() if name.startswith(_USED)}
    versions |= {"driver": node.hardware.get("driver", "")} if gpus else {}
    kind = Kind(
        processor=node.hardware.get("cpu", ""),
        gpu=", ".join(sorted(set(gpus))),
        gpus=len(gpus),
        libraries=", ".join(f"{name} {version}" for name, version in sorted(versions.items())),
    )
    floors = {metric: each.floor for metric, each in expected_figures(kind.gpu, kind.gpus).items()}
    return Host(node.name, kind, floors)
