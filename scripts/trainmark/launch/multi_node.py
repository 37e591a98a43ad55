"""A run of several tasks of srun or mpirun: `python -m trainmark.launch.multi_node CELL REPEAT` is one.

The tasks meet through files in the run's folder, and so need neither ssh nor a fixed port.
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
from trainmark.launch.node import NodeReport, local_context, run_on_node
from trainmark.launch.process import Launch, Process
from trainmark.launch.supervisor import Limits, RunOutcome, supervise
from trainmark.messages.errors import UserError
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.files import run_dir
from trainmark.schema.launchers import task_count
from trainmark.schema.spec import Spec
from trainmark.store import Store
from trainmark.system import network
from trainmark.system.file_contents import write_atomically
from trainmark.system.processes.process_tree import StopRequest, run_guarded
from trainmark.system.terminal import exit_on_user_error

_POLL_SECONDS = 0.05


def run_tasks(
    starter: Process, spec: Spec, repeat: int, log: BinaryIO, limits: Limits, stop: StopRequest
) -> tuple[RunOutcome, list[NodeReport]]:
    """Run all tasks and collect their reports. `starter` is srun or mpirun, without the command."""
    task = [sys.executable, "-P", "-m", "trainmark.launch.multi_node", spec.cell, str(repeat)]
    launch = Launch([replace(starter, arguments=[*starter.arguments, *task])])
    folder = _exchange_folder(spec.cell, repeat)
    folder.mkdir(mode=0o700, exist_ok=True)  # the tasks tell each other the run's secrets there
    outcome = supervise(launch, log, limits, stop, MemoryPeak())
    reports = [_report_from(json.loads(path.read_text())) for path in sorted(folder.glob("report-*"))]
    shutil.rmtree(folder, ignore_errors=True)
    if outcome.exit_code == 0 and len(reports) != task_count(spec):
        raise UserError(
            f"{len(reports)} of its {task_count(spec)} parts reported. Check the shared file system"
        )
    failed = [each for each in reports if each.outcome.exit_code and not each.outcome.signal_name]
    if outcome.exit_code and failed:  # the first to fail says more than the starter's exit status
        return min(failed, key=lambda each: each.ended).outcome, reports
    outcome.wall_time = max((each.outcome.wall_time for each in reports), default=outcome.wall_time)
    return outcome, reports


def _report_from(data: dict[str, Any]) -> NodeReport:
    problem = data["outcome"].pop("problem")
    outcome = RunOutcome(**data.pop("outcome"), problem=problem and Diagnostic(**problem))
    return NodeReport(**data, outcome=outcome)


def _exchange_folder(cell: str, repeat: int) -> Path:
    return run_dir(cell, repeat) / "parts"


def _run_task(cell: str, repeat: int, stop: StopRequest) -> int:
    with exit_on_user_error():
        spec, folder, rounds = Store().read_spec(cell), _exchange_folder(cell, repeat), count()
        number, nodes = int(os.environ[os.environ["TRAINMARK_TASK_VARIABLE"]]), spec.settings.nodes
        per_node = task_count(spec) // nodes

        def exchange(own: Any) -> list[Any]:
            name = f"value{next(rounds)}"
            write_atomically(folder / f"{name}-{number:06}", json.dumps(own), private=True)
            while len(files := sorted(folder.glob(f"{name}-*"))) < task_count(spec):
                if stop.signal_name:
                    raise SystemExit(1)
                time.sleep(_POLL_SECONDS)
            return [json.loads(path.read_text()) for path in files[::per_node]]

        os.environ["HOSTNAME"] = socket.gethostname()  # the first node's has come along with the rest
        context, report = local_context(spec, repeat)
        context = replace(context, node=number // per_node, nodes=nodes, exchange=exchange)
        context = replace(context, first_node_has_ended=lambda: any(folder.glob("report-000000*")))
        if len(set(hosts := exchange(socket.gethostname()))) != nodes:
            raise UserError(f"it was started on {', '.join(hosts)}, and not on {nodes} different nodes")
        if nodes > 1:
            address, interface = network.route_to(hosts[context.node - 1], spec.settings.env)
            context = replace(context, address=address, interface=interface)
        run_on_node(
            context, report, sys.stdout.buffer, Limits(), stop, number % per_node if per_node > 1 else None
        )
        write_atomically(folder / f"report-{number:06}", json.dumps(asdict(report)))
    return int(report.outcome.exit_code != 0)


if __name__ == "__main__":
    sys.exit(run_guarded(partial(_run_task, sys.argv[1], int(sys.argv[2]))))
