"""The user's own command: once, once for each node, or once for each worker."""

import os
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from trainmark.launch.launchers import listening_only_here, worker_process
from trainmark.launch.launchers.torch_distributed import gloo_interface, rank_variables
from trainmark.launch.node_context import Site
from trainmark.launch.placement import Slot, joined
from trainmark.launch.process import Launch, Process
from trainmark.schema.files import run_dir
from trainmark.system import placeholders
from trainmark.system.folders import PACKAGE
from trainmark.system.interpreter import Interpreter
from trainmark.system.secrets import secret_env
from trainmark.system.shell import fill_command

# launch/output.py finds the tags by their last byte, and removes it.
_TAG_BY_GLOBAL_RANK = r"TORCHELASTIC_LOG_LINE_PREFIX_TEMPLATE=$'[rank${rank}]: \x1f'"


@contextmanager
def launch(site: Site) -> Iterator[Launch]:
    """Any interpreter finds `trainmark.timed` in a folder that holds our package, and no other."""
    with tempfile.TemporaryDirectory(prefix="trainmark-", ignore_cleanup_errors=True) as folder:
        Path(folder, "trainmark").symlink_to(PACKAGE)
        with _launch(site, folder) as processes:
            yield processes


@contextmanager
def _launch(site: Site, package_folder: str) -> Iterator[Launch]:
    assert site.spec.command
    address, port = site.exchange([site.address, *site.free_ports(1)])[0]
    values = placeholders.setting_values(site.settings, site.repeat) | {
        "repeat": str(site.repeat),
        "run_dir": str(run_dir(site.spec.cell, site.repeat).resolve()),
        "python": Interpreter.of(site.settings).executable,
        "node_rank": str(site.node),
        "master_addr": address,
        "master_port": str(port),
    }
    own_env = secret_env.fill(site.settings.env, values)
    python_path = [secret_env.reveal(own_env).get("PYTHONPATH", os.environ.get("PYTHONPATH")), package_folder]
    own_env["PYTHONPATH"] = os.pathsep.join(filter(None, python_path))
    launcher = site.spec.command.launcher
    shown = command = site.spec.command.command
    if launcher == "torchrun":
        under_torchrun = partial(_under_torchrun, site, command, values, f"{package_folder}/torchrun-logs")
        shown = under_torchrun(["-m", "torch.distributed.run"])
        command = under_torchrun(["-c", (PACKAGE / "train/backends/torch/torchrun.py").read_text()])
    shown, command = fill_command(shown, values), fill_command(command, values)
    may_serve = site.spec.command.starts_ranks or "master_port" in placeholders.used_by(site.settings)
    if may_serve or launcher == "torchrun":
        own_env |= gloo_interface(site)

    def process(slot: Slot, name: str, env: dict[str, str]) -> Process:
        # pipefail: `train.py | tee log` must not hide a crash.
        made = worker_process(site, slot, name, ["bash", "-o", "pipefail", "-c", command], env | own_env)
        return listening_only_here(site, made, [port]) if may_serve else made

    if launcher in ("", "per_node", "torchrun"):
        # Untagged on one node, so that the tags of the program's own launcher stay first.
        only = process(joined(site.slots), f"node{site.node}" if site.nodes > 1 else "", {})
        yield Launch([replace(only, relays_ranks=launcher == "torchrun")], shown)
        return
    # MPI tells Horovod the true local ranks, whatever the variables say.
    sees_node = site.spec.command.gpu_visibility == "node" or site.spec.needs_mpirun
    is_alone = site.settings.on_gpu and not sees_node
    ranks = [
        process(
            slot._replace(gpus=joined(site.slots).gpus) if sees_node else slot,
            f"rank{rank}",
            _rank_variables(site, launcher, rank, is_alone)
            | {"MASTER_ADDR": address, "MASTER_PORT": str(port)},
        )
        for rank, slot in site.ranks.items()
    ]
    if launcher == "srun":
        yield Launch(ranks, command)
        return
    from trainmark.launch.launchers.horovod import as_horovod_ranks  # its server is slow to import

    with as_horovod_ranks(site, ranks) as connected:
        placed = [_as_only_rank_of_its_node(each) if is_alone else each for each in connected.processes]
        yield replace(connected, processes=placed, shown=command)


def _as_only_rank_of_its_node(process: Process) -> Process:
    """Scripts pick `gpus[hvd.local_rank()]`, and a rank sees no GPU but its own."""
    rank, size = process.env["HOROVOD_RANK"], process.env["HOROVOD_SIZE"]
    values = {
        "LOCAL_RANK": "0",
        "LOCAL_SIZE": "1",
        "CROSS_RANK": rank,
        "CROSS_SIZE": size,
        "HOSTNAME": f"rank{rank}",
    }
    return process.with_env({f"HOROVOD_{name}": value for name, value in values.items()})


def _rank_variables(site: Site, launcher: str, rank: int, is_alone: bool) -> dict[str, str]:
    values = rank_variables(site, rank, is_alone)
    if launcher == "srun":  # as srun gives them, so that it works without Slurm too
        names = {"SLURM_PROCID": "RANK", "SLURM_NTASKS": "WORLD_SIZE", "SLURM_LOCALID": "LOCAL_RANK"}
        values |= {name: values[same] for name, same in names.items()} | {"SLURM_NODEID": str(site.node)}
    return values


def _under_torchrun(
    site: Site, script: str, values: dict[str, str], log_folder: str, program: list[str]
) -> str:
    options = {
        "nnodes": site.nodes,
        "nproc-per-node": len(site.slots),
        "node-rank": site.node,
        "master-addr": values["master_addr"],
        "master-port": values["master_port"],
        "tee": 3,  # tags each rank's output and errors
        "log-dir": log_folder,
    }
    words = [values["python"], *program, *(f"--{k}={v}" for k, v in options.items())]
    # Without it, torchrun would refuse a script's --log or --n as an ambiguous option of its own.
    end_of_options = "" if placeholders.fill_text(script, values).lstrip().startswith("-") else "-- "
    return f"{_TAG_BY_GLOBAL_RANK} {shlex.join(words)} {end_of_options}{script}"
