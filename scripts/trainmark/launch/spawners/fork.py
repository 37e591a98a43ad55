"""Has each rank forked from a warm parent. train/fork_server.py is the other end.

For each rank the parent forks a keeper, which forks the rank and reports its exit.
"""

import json
import os
import re
import signal
import socket
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import BinaryIO

import psutil

from trainmark.launch.events import Events
from trainmark.launch.process import Process
from trainmark.launch.spawners.interface import Spawner
from trainmark.schema.spec import Spec
from trainmark.system.processes import process_tree
from trainmark.system.secrets import secret_env

# No import reads these. Ranks that differ in any other variable get different parents.
_READ_LATER = re.compile(
    r"(HOROVOD|TRAINMARK)_\w+|TF_CONFIG|no_grpc_proxy|CUDA_VISIBLE_DEVICES"
    r"|(LOCAL_)?(RANK|WORLD_SIZE)|MASTER_(ADDR|PORT)|GLOO_SOCKET_IFNAME"
)
_POLL_SECONDS = 0.1
# A rank's arguments begin with the interpreter and our script.
_PROGRAM_WORDS = 2


class ForkSpawner(Spawner):
    name = "fork"

    def __init__(self, address: str, spec: Spec) -> None:
        assert spec.training
        self._address = address
        self._imports = {
            "TRAINMARK_IMPORT_FRAMEWORK": spec.training.framework,
            "TRAINMARK_IMPORT_HOROVOD": "yes" if spec.uses_horovod else "",
        }
        self._keepers: dict[str, Connection] = {}
        self._exits: list[tuple[Process, int]] = []

    def prepare(self, processes: list[Process], gives_up: Callable[[], bool]) -> bool:
        """Wait until each process has a keeper in our namespaces, and tell whether that worked."""
        try:
            for process in processes:
                self._keepers[process.name] = keeper = self._ask_for_keeper(process)
                while not keeper.poll(_POLL_SECONDS):
                    if gives_up():
                        return False
                greeting = json.loads(keeper.recv_bytes())
                process_tree.adopt_children_of(greeting["keeper"])
                self.import_seconds = greeting["import_seconds"]
                self.imported_bytes = psutil.Process(greeting["parent"]).memory_info().shared
        except (OSError, EOFError, psutil.Error):
            return False
        return True

    def start(self, process: Process, output: BinaryIO, events: Events) -> None:
        keeper = self._keepers[process.name]
        _send_descriptors(keeper, [output.fileno()])
        request = {
            "arguments": process.arguments[_PROGRAM_WORDS:],
            "cores": process.cores,
            "env": _env(process),
        }
        keeper.send_bytes(json.dumps(request).encode())
        events.watch(keeper.fileno(), partial(self._note_exit, process, events))

    def exits(self) -> list[tuple[Process, int]]:
        ended, self._exits = self._exits, []
        return ended

    def close(self) -> None:
        for keeper in self._keepers.values():
            keeper.close()

    def _ask_for_keeper(self, process: Process) -> Connection:
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(self._address)
            keeper = Connection(client.detach())
        env = {name: text for name, text in _env(process).items() if not _READ_LATER.fullmatch(name)}
        env |= {name: text for name, text in os.environ.items() if name == "CUDA_VISIBLE_DEVICES"}
        parent = {
            "arguments": [*process.arguments[:_PROGRAM_WORDS], "--fork-server"],
            "env": env | self._imports,
            "cwd": str(Path.cwd()),
        }
        keeper.send_bytes(json.dumps([parent, process.cores]).encode())
        with Path("/proc/self/ns/user").open() as user, Path("/proc/self/ns/net").open() as network:
            _send_descriptors(keeper, [user.fileno(), network.fileno()])
        return keeper

    def _note_exit(self, process: Process, events: Events) -> None:
        keeper = self._keepers[process.name]
        events.forget(keeper.fileno())
        try:
            report = json.loads(keeper.recv_bytes())
        except (OSError, EOFError):  # someone has ended the keeper, which is no failure of the program
            self._exits.append((process, -signal.SIGTERM))
            return
        self._exits.append((process, report["code"]))
        self.cpu_seconds += report["cpu_seconds"]
        self.peak_bytes = max(self.peak_bytes, report["peak_bytes"])


def _env(process: Process) -> dict[str, str]:
    return os.environ | secret_env.reveal(process.env)


def _send_descriptors(keeper: Connection, descriptors: list[int]) -> None:
    with socket.socket(fileno=os.dup(keeper.fileno())) as end:
        socket.send_fds(end, [b"."], descriptors)
