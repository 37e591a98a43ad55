"""Starts a run's tasks with Open MPI: for the transport mpi, and for several nodes without Slurm."""

import os
import shutil
import subprocess
from collections.abc import Sequence

from trainmark.launch.process import Process, with_setup_lines
from trainmark.messages.errors import UserError
from trainmark.schema.launchers import cores_per_task, task_count
from trainmark.schema.spec import Spec
from trainmark.system import listening, machine

_AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def starter(spec: Spec, slurm_job: str, hosts: Sequence[str] = ()) -> Process:
    """`hosts` are the run's share of the job's nodes, where it does not have them all."""
    if not shutil.which("mpirun") and not spec.settings.setup:
        raise UserError("it needs Open MPI's mpirun, or Slurm. Load MPI with a setup line")
    each_node = task_count(spec) // spec.settings.nodes
    env = {"TRAINMARK_TASK_VARIABLE": "OMPI_COMM_WORLD_RANK", **_AS_ROOT}
    if slurm_job:  # Snakemake's plugin has removed the variables from which mpirun would know
        env["SLURM_NODELIST"] = ",".join(hosts) or _nodes_of(slurm_job)
        env["SLURM_TASKS_PER_NODE"] = f"{each_node}(x{spec.settings.nodes})"
        env["OMPI_MCA_plm_slurm_args"] = f"--cpu-bind=none --cpus-per-task={cores_per_task(spec) * each_node}"
    if not spec.settings.cluster:
        env |= listening.mpi_on_loopback(os.environ)
    shape = ["-np", str(task_count(spec)), "--map-by", f"ppr:{each_node}:node", "--oversubscribe"]
    arguments = with_setup_lines(
        spec.settings, ["mpirun", *shape, "--bind-to", "none", "-x", "TRAINMARK_TASK_VARIABLE"]
    )
    return Process(arguments, env, machine.usable_cores())


def starter_on_one_host(spec: Spec) -> Process:
    """Return an mpirun for an ssh host, where no scheduler's variables reach it."""
    env = {name: value for name, value in os.environ.items() if name not in machine.JOB_ID_VARIABLES}
    return starter(spec, "").with_env(listening.mpi_on_loopback(env))


def _nodes_of(slurm_job: str) -> str:
    listed = subprocess.run(["squeue", "-h", "-j", slurm_job, "-o", "%N"], capture_output=True, text=True)
    return listed.stdout.strip()
