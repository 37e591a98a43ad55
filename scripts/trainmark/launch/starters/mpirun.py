"""Starts a run's tasks with Open MPI: for the transport mpi, and for several nodes without Slurm."""

import os
import shutil
import subprocess

from trainmark.launch.process import Process, with_setup_lines
from trainmark.messages.errors import UserError
from trainmark.schema.launchers import cores_per_task, task_count
from trainmark.schema.spec import Spec
from trainmark.system import listening, machine

_AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def starter(spec: Spec, slurm_job: str) -> Process:
    if not shutil.which("mpirun") and not spec.settings.setup:
        raise UserError("it needs Open MPI's mpirun, or Slurm. Load MPI with a setup line")
    each_node = task_count(spec) // spec.settings.nodes
    env = {"TRAINMARK_TASK_VARIABLE": "OMPI_COMM_WORLD_RANK", **_AS_ROOT}
    if slurm_job:  # Snakemake's plugin has removed the variables from which mpirun would know
        listed = subprocess.run(["squeue", "-h", "-j", slurm_job, "-o", "%N"], capture_output=True, text=True)
        env["SLURM_NODELIST"] = listed.stdout.strip()
        env["SLURM_TASKS_PER_NODE"] = f"{each_node}(x{spec.settings.nodes})"
        env["OMPI_MCA_plm_slurm_args"] = f"--cpu-bind=none --cpus-per-task={cores_per_task(spec) * each_node}"
    if not spec.settings.cluster:
        env |= listening.mpi_on_loopback(os.environ)
    shape = ["-np", str(task_count(spec)), "--map-by", f"ppr:{each_node}:node", "--oversubscribe"]
    arguments = with_setup_lines(
        spec.settings, ["mpirun", *shape, "--bind-to", "none", "-x", "TRAINMARK_TASK_VARIABLE"]
    )
    return Process(arguments, env, machine.usable_cores())
