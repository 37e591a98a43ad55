"""A run in parts, which srun or mpirun starts: `python -m trainmark.launch.multi_node CELL REPEAT` is one.

The parts meet through files in the run's folder, and so need neither ssh nor a fixed port.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import asdict, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from trainmark import store
from trainmark.launch.node import NodeReport, local_site, run_here
from trainmark.launch.process import Process, after_setup
from trainmark.launch.supervisor import Limits, Outcome
from trainmark.schema import catalog
from trainmark.schema.errors import UserError
from trainmark.schema.files import write_atomically
from trainmark.schema.spec import Spec
from trainmark.system import machine, network
from trainmark.system.process_tree import StopRequest, run_guarded
from trainmark.system.terminal import exit_on_user_error

_POLL_SECONDS = 0.05
_AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def parts(spec: Spec) -> int:
    """One for each node; but one for each worker where the program expects that of srun or mpirun itself."""
    settings = spec.settings
    by_srun = settings.get("launcher") == "srun" and "cluster" in settings
    return int(settings["workers"] if by_srun or _uses_mpi(spec) else settings.get("nodes", 1))


def starter(spec: Spec, repeat: int) -> Process:
    total, nodes, job = parts(spec), spec.settings.get("nodes", 1), os.environ.get("SLURM_JOB_ID")
    part = [sys.executable, "-P", "-m", "trainmark.launch.multi_node", spec.cell, str(repeat)]
    if job and "cluster" in spec.settings and not _uses_mpi(spec):
        # All spelt out: Snakemake's plugin has removed the variables from which srun would know.
        shape = [f"--nodes={nodes}", f"--ntasks={total}", f"--ntasks-per-node={total // nodes}"]
        options = [f"--cpus-per-task={cores_per_part(spec)}", "--cpu-bind=none", "--kill-on-bad-exit=1"]
        return Process(
            ["srun", *shape, *options, *part], {"TRAINMARK_PART": "SLURM_PROCID"}, machine.usable_cores()
        )
    if not shutil.which("mpirun") and "setup" not in spec.settings:
        raise UserError("it needs Open MPI's mpirun, or Slurm. Load MPI with a setup line")
    env = {"TRAINMARK_PART": "OMPI_COMM_WORLD_RANK", **_AS_ROOT}
    if job and "cluster" in spec.settings:
        listed = subprocess.run(["squeue", "-h", "-j", job, "-o", "%N"], capture_output=True, text=True)
        cores = cores_per_part(spec) * total // nodes
        env |= {
            "SLURM_NODELIST": listed.stdout.strip(),
            "SLURM_TASKS_PER_NODE": f"{total // nodes}(x{nodes})",
        }
        env |= {"OMPI_MCA_plm_slurm_args": f"--cpu-bind=none --cpus-per-task={cores}"}
    shape = [
        "-np",
        str(total),
        "--map-by",
        f"ppr:{total // nodes}:node",
        "--oversubscribe",
        "--bind-to",
        "none",
    ]
    arguments = after_setup(spec.settings, ["mpirun", *shape, "-x", "TRAINMARK_PART", *part])
    return Process(arguments, env, machine.usable_cores())


def cores_per_part(spec: Spec) -> int:
    return int(spec.settings["threads"] * max(catalog.worker_counts(spec.settings)) // parts(spec))


def collect_reports(spec: Spec, repeat: int) -> list[NodeReport]:
    """Of the parts that lived to write one, in the order of their ranks."""
    folder = _meeting_place(spec.cell, repeat)
    found = [json.loads(path.read_text()) for path in sorted(folder.glob("report-*"))]
    shutil.rmtree(folder, ignore_errors=True)
    return [NodeReport(**each | {"outcome": Outcome(**each["outcome"])}) for each in found]


def _uses_mpi(spec: Spec) -> bool:
    return spec.software.get("transport") == "mpi"


def _meeting_place(cell: str, repeat: int) -> Path:
    return store.run_dir(cell, repeat) / "parts"


def _take_part(cell: str, repeat: int, stop: StopRequest) -> int:
    with exit_on_user_error():
        spec, folder, rounds = store.read_spec(cell), _meeting_place(cell, repeat), count()
        number, nodes = int(os.environ[os.environ["TRAINMARK_PART"]]), spec.settings.get("nodes", 1)
        each_node = parts(spec) // nodes

        def exchange(own: Any) -> list[Any]:
            name = f"word{next(rounds)}"
            write_atomically(folder / f"{name}-{number:06}", json.dumps(own))
            while len(words := sorted(folder.glob(f"{name}-*"))) < parts(spec):
                if stop.signal_name:
                    raise SystemExit(1)
                time.sleep(_POLL_SECONDS)
            return [json.loads(path.read_text()) for path in words[::each_node]]

        os.environ["HOSTNAME"] = socket.gethostname()  # the first node's has come along with the rest
        site, report = local_site(spec, repeat)
        site = replace(site, node=number // each_node, nodes=nodes, exchange=exchange)
        site = replace(site, first_node_has_ended=lambda: any(folder.glob("report-000000*")))
        if len(set(hosts := exchange(socket.gethostname()))) != nodes:
            raise UserError(f"it was started on {', '.join(hosts)}, and not on {nodes} different nodes")
        if nodes > 1:
            address, interface = network.route_to(hosts[site.node - 1], spec.settings.get("env", {}))
            site = replace(site, address=address, interface=interface)
        run_here(
            site, report, sys.stdout.buffer, Limits(), stop, number % each_node if each_node > 1 else None
        )
        write_atomically(folder / f"report-{number:06}", json.dumps(asdict(report)))
    return int(report.outcome.exit_code != 0)


if __name__ == "__main__":
    sys.exit(run_guarded(partial(_take_part, sys.argv[1], int(sys.argv[2]))))
