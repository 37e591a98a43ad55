"""Starts a run's tasks with srun, as a step of its Slurm job."""

from trainmark.launch.process import Process
from trainmark.launch.remote.srun import step
from trainmark.schema.launchers import cores_per_task, task_count
from trainmark.schema.pool import Lease
from trainmark.schema.spec import Spec
from trainmark.system import machine


def starter(spec: Spec, lease: Lease | None = None) -> Process:
    """Without a lease, the job is the run's own."""
    total, nodes = task_count(spec), spec.settings.nodes
    if lease:  # the allocation may have been made for fewer tasks
        srun = [*step(lease.hosts, lease.gres_gpus), "--overcommit"]
    else:
        # A number of cores would all come from the first socket, and a GPU's worker needs those near it.
        cores = "--whole" if spec.settings.on_gpu else f"--cpus-per-task={cores_per_task(spec)}"
        srun = ["srun", f"--nodes={nodes}", cores, "--cpu-bind=none"]
    # All spelt out, since the variables from which srun would know have been removed.
    tasks = [f"--ntasks={total}", f"--ntasks-per-node={total // nodes}", "--kill-on-bad-exit=1"]
    return Process([*srun, *tasks], {"TRAINMARK_TASK_VARIABLE": "SLURM_PROCID"}, machine.usable_cores())
