"""A run in parts, as a step of its Slurm job."""

from typing import BinaryIO

from trainmark.launch.multi_node import cores_per_part, parts, run_parts
from trainmark.launch.node import NodeReport
from trainmark.launch.process import Process
from trainmark.launch.supervisor import Limits, Outcome
from trainmark.schema.spec import Spec
from trainmark.system import machine
from trainmark.system.processes.process_tree import StopRequest


def start(
    spec: Spec, repeat: int, log: BinaryIO, limits: Limits, stop: StopRequest
) -> tuple[Outcome, list[NodeReport]]:
    total, nodes = parts(spec), spec.settings.nodes
    # All spelt out: Snakemake's plugin has removed the variables from which srun would know.
    shape = [f"--nodes={nodes}", f"--ntasks={total}", f"--ntasks-per-node={total // nodes}"]
    options = [f"--cpus-per-task={cores_per_part(spec)}", "--cpu-bind=none", "--kill-on-bad-exit=1"]
    srun = Process(["srun", *shape, *options], {"TRAINMARK_PART": "SLURM_PROCID"}, machine.usable_cores())
    return run_parts(srun, spec, repeat, log, limits, stop)
