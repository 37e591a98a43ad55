"""Starts each process as a child of this one."""

import os
import signal
import subprocess
from typing import BinaryIO

from trainmark.launch.events import Events
from trainmark.launch.process import Process
from trainmark.launch.spawners.interface import Spawner
from trainmark.system import machine
from trainmark.system.processes import process_tree
from trainmark.system.secrets import secret_env


class ExecSpawner(Spawner):
    name = "exec"

    def __init__(self, folder: str = "") -> None:
        """The processes work in `folder`, or else where this one does."""
        self._folder = folder or None
        # The Popen objects must stay alive: a collected one would reap its process behind our back.
        self._children: dict[int, tuple[Process, subprocess.Popen[bytes]]] = {}

    def start(self, process: Process, output: BinaryIO, events: Events) -> None:
        supervisor = os.getpid()

        def before_exec() -> None:
            process_tree.die_with(supervisor, signal.SIGKILL)
            if machine.CAN_PIN:
                os.sched_setaffinity(0, process.cores)

        child = subprocess.Popen(
            process.arguments,
            cwd=self._folder,
            env=os.environ | secret_env.reveal(process.env),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            close_fds=False,  # srun and mpirun hand their ranks a connection
            start_new_session=True,
            preexec_fn=before_exec,
        )
        self._children[child.pid] = process, child

    def exits(self) -> list[tuple[Process, int]]:
        ended = process_tree.reap().items()
        return [(self._children[pid][0], code) for pid, code in ended if pid in self._children]
