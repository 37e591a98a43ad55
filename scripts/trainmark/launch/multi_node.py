"""A run in parts, which srun or mpirun starts: `python -m trainmark.launch.multi_node CELL REPEAT` is one.

The parts meet through files in the run's folder, and so need neither ssh nor a fixed port.
"""

import json
import os
import shutil
import socket
import sys
import time
from dataclasses import asdict, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

from trainmark.launch.monitors.memory import MemoryPeak
from trainmark.launch.node import NodeReport, local_site, run_here
from trainmark.launch.process import Launch, Process
from trainmark.launch.supervisor import Limits, Outcome, supervise
from trainmark.messages.errors import UserError
from trainmark.schema.files import run_dir
from trainmark.schema.spec import Spec
from trainmark.store import Store
from trainmark.system import network
from trainmark.system.file_contents import write_atomically
from trainmark.system.processes.process_tree import StopRequest, run_guarded
from trainmark.system.terminal import exit_on_user_error

_POLL_SECONDS = 0.05


def parts(spec: Spec) -> int:
    """One for each node; but one for each worker where the program expects that of srun or mpirun itself."""
    settings = spec.settings
    by_srun = spec.command and spec.command.launcher == "srun" and settings.cluster
    return int(settings.workers if by_srun or spec.needs_mpirun else settings.nodes)


def cores_per_part(spec: Spec) -> int:
    return int(spec.settings.threads * max(spec.settings.worker_counts) // parts(spec))


def run_parts(
    starter: Process, spec: Spec, repeat: int, log: BinaryIO, limits: Limits, stop: StopRequest
) -> tuple[Outcome, list[NodeReport]]:
    """`starter` runs the command that is appended to its arguments once for each part."""
    part = [sys.executable, "-P", "-m", "trainmark.launch.multi_node", spec.cell, str(repeat)]
    launch = Launch([replace(starter, arguments=[*starter.arguments, *part])])
    folder = _meeting_place(spec.cell, repeat)
    folder.mkdir(mode=0o700, exist_ok=True)  # the parts tell each other the run's secrets there
    outcome = supervise(launch, log, limits, stop, MemoryPeak())
    found = [json.loads(path.read_text()) for path in sorted(folder.glob("report-*"))]
    shutil.rmtree(folder, ignore_errors=True)
    reports = [NodeReport(**each | {"outcome": Outcome(**each["outcome"])}) for each in found]
    if outcome.exit_code == 0 and len(reports) != parts(spec):
        raise UserError(f"{len(reports)} of its {parts(spec)} parts reported. Check the shared file system")
    failed = [each for each in reports if each.outcome.exit_code and not each.outcome.signal_name]
    if outcome.exit_code and failed:  # the first to fail says more than the starter's exit status
        return min(failed, key=lambda each: each.ended).outcome, reports
    outcome.wall_time = max((each.outcome.wall_time for each in reports), default=outcome.wall_time)
    return outcome, reports


def slurm_job(spec: Spec) -> str:
    """Empty for a local run, also if that happens inside a Slurm allocation."""
    return os.environ.get("SLURM_JOB_ID", "") if spec.settings.cluster else ""


def _meeting_place(cell: str, repeat: int) -> Path:
    return run_dir(cell, repeat) / "parts"


def _take_part(cell: str, repeat: int, stop: StopRequest) -> int:
    with exit_on_user_error():
        spec, folder, rounds = Store().read_spec(cell), _meeting_place(cell, repeat), count()
        number, nodes = int(os.environ[os.environ["TRAINMARK_PART"]]), spec.settings.nodes
        each_node = parts(spec) // nodes

        def exchange(own: Any) -> list[Any]:
            name = f"word{next(rounds)}"
            write_atomically(folder / f"{name}-{number:06}", json.dumps(own), private=True)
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
            address, interface = network.route_to(hosts[site.node - 1], spec.settings.env)
            site = replace(site, address=address, interface=interface)
        run_here(
            site, report, sys.stdout.buffer, Limits(), stop, number % each_node if each_node > 1 else None
        )
        write_atomically(folder / f"report-{number:06}", json.dumps(asdict(report)))
    return int(report.outcome.exit_code != 0)


if __name__ == "__main__":
    sys.exit(run_guarded(partial(_take_part, sys.argv[1], int(sys.argv[2]))))
