"""Runs a command on nodes of the Slurm allocation that this process is in, as a step of its job."""

import os
import re

# srun reads most of Slurm's variables as options, and those of the job or an outer step would shape ours.
_SHAPES_A_STEP = re.compile(r"(SLURM|SRUN)_(?!CONF|JWT|CLUSTER_NAME|JOB_ID$|SUBMIT_|ARRAY_|RESTART_)\w+")
# Without this limit, srun would wait for ever for a step that Slurm cannot make.
_START_SECONDS = 60


def step(hosts: list[str], gres_gpus: int) -> list[str]:
    """Return an srun for these nodes, in this order, with all that the job has on them."""
    unset = [word for name in os.environ if _SHAPES_A_STEP.fullmatch(name) for word in ("-u", name)]
    nodes = [f"--nodes={len(hosts)}", f"--nodelist={','.join(hosts)}"]
    # The pool keeps jobs apart. Slurm would wait for the step of the user's shell, or of the runner, to end.
    share = ["--overlap", "--whole", "--mem=0", f"--gres=gpu:{gres_gpus}" if gres_gpus else "--gres=none"]
    options = ["--cpu-bind=none", "--export=ALL", f"--immediate={_START_SECONDS}", "--job-name=trainmark"]
    return ["env", *unset, "srun", *nodes, *share, *options]


def command(host: str, arguments: list[str], gres_gpus: int = 0) -> list[str]:
    # Without its status, srun passes the first SIGINT on.
    return [*step([host], gres_gpus), "--ntasks=1", "--mpi=none", "--disable-status", *arguments]
