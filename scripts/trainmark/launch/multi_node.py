"""A run whose tasks srun, mpirun or ssh starts. Each task is a `python -m trainmark.launch.multi_node`.

The tasks meet through files in the run's folder, and so need neither ssh between them nor a fixed port.
"""

import os
import shutil
import socket
import sys
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from trainmark.launch.machine_lock import boot_id
from trainmark.launch.monitors.memory import MemoryPeak
from trainmark.launch.network import shared_folder
from trainmark.launch.network.addresses import agree_on_address
from trainmark.launch.network.private_network import enter_private_network
from trainmark.launch.node import NodeReport, local_context, run_on_node
from trainmark.launch.placement import own_share
from trainmark.launch.process import Launch, Process
from trainmark.launch.remote import ssh
from trainmark.launch.supervisor import Limits, RunOutcome, supervise
from trainmark.messages.errors import UserError
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.files import run_dir
from trainmark.schema.hosts import HOST, own_name
from trainmark.schema.launchers import task_count
from trainmark.schema.spec import Spec
from trainmark.store import Store
from trainmark.system import machine
from trainmark.system.processes.process_tree import StopRequest, run_guarded
from trainmark.system.terminal import exit_on_user_error

_MOST_NAMED = 3


class HostLost(UserError):
    """Some of a run's hosts were not reached, or were cut off while it ran."""

    def __init__(self, problems: dict[str, Diagnostic]) -> None:
        self.problems, self.hosts = problems, list(problems)
        more = [f"Likewise {', '.join(self.hosts[_MOST_NAMED:])}"] if self.hosts[_MOST_NAMED:] else []
        super().__init__(". ".join([*map(str, list(problems.values())[:_MOST_NAMED]), *more]))


def run_tasks(
    starter: Process, spec: Spec, repeat: int, log: BinaryIO, limits: Limits, stop: StopRequest
) -> tuple[RunOutcome, list[NodeReport]]:
    """Run all tasks and collect their reports. `starter` is srun, mpirun or ssh, without the command."""
    # A folder of its own, which neither an earlier attempt's tasks nor what NFS remembers can lead into.
    attempt = os.urandom(4).hex()
    folder = _exchange_folder(spec.cell, repeat, attempt)
    task = [sys.executable, "-P", "-m", "trainmark.launch.multi_node", spec.cell, str(repeat), attempt]
    starter = replace(starter, arguments=[*starter.arguments, *task])
    launch = Launch([starter.with_env({ssh.PROBLEMS_FILE: str(folder / "lost")})])
    folder.mkdir(mode=0o700)  # the tasks tell each other the run's secrets there
    try:
        outcome = supervise(launch, log, limits, stop, MemoryPeak())
        if not outcome.signal_name:
            _raise_if_it_could_not_run(folder)
        reports = list(map(_report_from, shared_folder.read(shared_folder.files_in(folder, "report"))))
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    if outcome.exit_code == 0 and len(reports) != task_count(spec):
        raise UserError(
            f"{len(reports)} of its {task_count(spec)} parts reported. Check the shared file system"
        )
    # The first to fail says more than the starter's exit status.
    failed = [each for each in reports if _has_failed(each.outcome) and not each.outcome.signal_name]
    if not failed and len(reports) == task_count(spec):
        failed = [each for each in reports if each.outcome.signal_name]
    if outcome.exit_code and failed and not outcome.signal_name:
        return min(failed, key=lambda each: each.ended).outcome, reports
    outcome.wall_time = max((each.outcome.wall_time for each in reports), default=outcome.wall_time)
    return outcome, reports


def _has_failed(outcome: RunOutcome) -> bool:
    return bool(outcome.exit_code or outcome.problem)


def _raise_if_it_could_not_run(folder: Path) -> None:
    """A lost host goes first, since it is the cause of whatever the others have met."""
    if (lost := folder / "lost").exists() and (problems := ssh.problems(lost.read_text())):
        raise HostLost(problems)
    if errors := shared_folder.read(shared_folder.files_in(folder, "error")):
        raise UserError(errors[0])


def _report_from(data: dict[str, Any]) -> NodeReport:
    problem = data["outcome"].pop("problem")
    outcome = RunOutcome(**data.pop("outcome"), problem=problem and Diagnostic(**problem))
    return NodeReport(**data, outcome=outcome)


def _exchange_folder(cell: str, repeat: int, attempt: str) -> Path:
    return run_dir(cell, repeat) / f"parts-{attempt}"


def _run_task(cell: str, repeat: int, attempt: str, stop: StopRequest) -> int:
    with exit_on_user_error():
        number = int(os.environ[os.environ["TRAINMARK_TASK_VARIABLE"]])
        shared_folder.refresh(folder := _exchange_folder(cell, repeat, attempt))
        if not os.access(folder, os.W_OK):
            raise UserError(
                f"{own_name()} cannot write in {folder}. It needs the shared folder, and the same user id"
            )
        try:
            report = _run_part(Store().read_spec(cell), repeat, number, folder, stop)
        except UserError as error:
            shared_folder.write(folder, "error", number, str(error))
            raise
        shared_folder.write(folder, "report", number, asdict(report))
    return int(report.outcome.exit_code != 0 or bool(report.outcome.problem or report.outcome.signal_name))


def _run_part(spec: Spec, repeat: int, number: int, folder: Path, stop: StopRequest) -> NodeReport:
    nodes, tasks = spec.settings.nodes, task_count(spec)
    per_node, exchange = tasks // nodes, shared_folder.Exchange(folder, number, tasks, nodes, stop)
    by_ssh = os.environ["TRAINMARK_TASK_VARIABLE"] == ssh.TASK_VARIABLE
    os.environ["HOSTNAME"] = socket.gethostname()  # the first node's has come along with the rest
    if os.environ["TRAINMARK_TASK_VARIABLE"] == "SLURM_PROCID":
        os.environ[HOST] = os.environ.get("SLURMD_NODENAME", "")
    if tasks == 1:
        enter_private_network(spec)
    share = _share_of_the_machine(spec, number // per_node, exchange) if nodes > 1 else None
    context, report = local_context(spec, repeat, share)
    context = replace(context, node=number // per_node, nodes=nodes, exchange=exchange)
    context = replace(context, first_node_has_ended=lambda: any(folder.glob("report-000000*")))
    if len(set(hosts := exchange(report.host))) != nodes:
        raise UserError(f"it was started on {', '.join(hosts)}, and not on {nodes} different nodes")
    if nodes > 1:
        address, interface = agree_on_address(hosts, context.node, exchange, spec.settings.env, by_ssh)
        context = replace(context, address=address, interface=interface)
    local_rank = number % per_node if per_node > 1 else None
    run_on_node(context, report, sys.stdout.buffer, Limits(), stop, local_rank)
    return report


def _share_of_the_machine(spec: Spec, node: int, exchange: shared_folder.Exchange) -> list[int]:
    """Nodes that are containers of one machine would otherwise all pin their workers to its first cores."""
    cores = machine.usable_cores()
    machines = exchange(f"{boot_id()} {cores}")
    return own_share(
        spec.settings, cores, machines[:node].count(machines[node]), machines.count(machines[node])
    )


if __name__ == "__main__":
    sys.exit(run_guarded(partial(_run_task, sys.argv[1], int(sys.argv[2]), sys.argv[3])))
