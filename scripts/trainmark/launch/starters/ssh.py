"""Starts a run's tasks on ssh hosts, each through a connection of its own from the head."""

from collections.abc import Sequence
from dataclasses import replace

from trainmark.launch.process import Process
from trainmark.launch.remote import ssh
from trainmark.launch.starters import mpirun
from trainmark.messages.errors import UserError
from trainmark.messages.hosts import HostMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.launchers import task_count
from trainmark.schema.spec import Spec
from trainmark.system import machine


def obstacle(spec: Spec) -> Diagnostic | None:
    """mpirun would need the hosts to call the head, on a port that it opens on every interface."""
    return HostMessage.MPI_OVER_SSH() if spec.needs_mpirun and spec.settings.nodes > 1 else None


def starter(spec: Spec, hosts: Sequence[str]) -> Process:
    if reason := obstacle(spec):
        raise UserError(str(reason))
    if spec.needs_mpirun and task_count(spec) > 1:
        on_host = mpirun.starter_on_one_host(spec)
        return replace(on_host, arguments=ssh.command(hosts[0], on_host.arguments))
    tasks = [host for host in hosts for _ in range(task_count(spec) // len(hosts))]
    env = {"TRAINMARK_TASK_VARIABLE": ssh.TASK_VARIABLE}
    return Process(ssh.command_on_all(tasks, []), env, machine.usable_cores())
