"""Runs Horovod's elastic driver, in a process that starts and replaces the workers.

Horovod bans the whole host of a worker that dies, so each worker is a host of its own to it.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from trainmark.launch.launchers.horovod import gloo_environment
from trainmark.launch.launchers.worker import training_ranks, with_confined_servers
from trainmark.launch.node_context import NodeContext
from trainmark.launch.process import Launch, Process
from trainmark.system import machine
from trainmark.system.network import LOOPBACK
from trainmark.system.secrets import secret_env


@contextmanager
def launch(context: NodeContext) -> Iterator[Launch]:
    with tempfile.TemporaryDirectory() as new_hosts:
        env = gloo_environment(context, ELASTIC=1) | {"TRAINMARK_NEW_HOSTS": new_hosts}
        # Each worker has a server of its own.
        slots = [with_confined_servers(context, rank.with_env(env)) for rank in training_ranks(context)]
        arguments = [
            context.settings.workers,
            context.settings.strategy_args.min_workers,
            [*map(asdict, slots)],
        ]
        driver = Process(
            [sys.executable, "-P", "-m", __name__, json.dumps(arguments)], slots[0].env, context.cores
        )
        yield Launch([driver], ranks=slots)


class _WorkerPool:
    def __init__(self, workers: int, min_workers: int, slots: list[dict[str, Any]]) -> None:
        self._workers, self._min_workers, self._free = (
            workers,
            min_workers,
            [Process(**slot) for slot in slots],
        )
        self._new_hosts = Path(self._free[0].env["TRAINMARK_NEW_HOSTS"])
        self._alive, self._finished = 0, False
        self._lock = threading.Lock()

    def find_available_hosts_and_slots(self) -> dict[str, int]:
        """List the hosts for Horovod, which asks every second."""
        numbers = [*range(self._workers), *sorted(int(path.name) for path in self._new_hosts.iterdir())]
        return {f"worker{number:05}": 1 for number in numbers}

    def drive(self) -> None:
        from horovod.runner.elastic.driver import ElasticDriver
        from horovod.runner.elastic.rendezvous import create_rendezvous_handler

        from trainmark.launch.network.horovod_server import GuardedServer

        rendezvous = GuardedServer()
        self._driver = ElasticDriver(rendezvous, self, self._min_workers, len(self._free))
        rendezvous.start(create_rendezvous_handler(self._driver))
        self._rendezvous_env = rendezvous.listen_on(LOOPBACK)
        self._driver.start(self._workers, self._run_worker)
        results = self._driver.get_results()
        failed = results.error_message or any(code for code, _ in results.worker_results.values())
        os._exit(int(bool(failed) or not self._finished))

    def _run_worker(self, slot_info: Any, _events: object) -> tuple[int, float]:
        from horovod.runner.gloo_run import create_slot_env_vars

        host = int(slot_info.hostname.removeprefix("worker"))
        number = slot_info.rank if host < self._workers else host  # Horovod ranks hosts in no fixed order
        with self._lock:
            slot = self._free.pop(0)
            self._alive += 1
        own = create_slot_env_vars(slot_info) | self._rendezvous_env
        own |= {"TRAINMARK_WORKER": str(number)}
        if machine.CAN_PIN:
            os.sched_setaffinity(0, slot.cores)  # of this thread, from which the worker inherits it
        with subprocess.Popen(
            slot.arguments,
            env=os.environ | secret_env.reveal(slot.env) | own,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as worker:
            rank = slot_info.rank
            for line in worker.stdout or ():
                # The rank of the moment, so that what rank 0 prints stays rank 0's when it is replaced.
                if (current := self._driver.get_slot_info(slot_info.hostname, 0).rank) >= 0:
                    rank = current
                self._write(b"[rank%d]: %s\n" % (rank, line.removesuffix(b"\n")))
        with self._lock:
            self._free.append(slot)
            self._alive -= 1
            self._finished |= worker.returncode == 0
        if worker.returncode:
            self._write(b"Lost: worker %d ended with status %d\n" % (number, worker.returncode))
            if self._alive < self._min_workers and not self._finished:
                if worker.returncode < 0:  # otherwise the worker's own error says more
                    self._write(b"ElasticError: fewer than min_workers are left\n")
                os._exit(1)
        return worker.returncode, time.time()

    def _write(self, line: bytes) -> None:
        with self._lock:
            sys.stdout.buffer.write(line)
            sys.stdout.flush()


if __name__ == "__main__":
    _WorkerPool(*json.loads(sys.argv[1])).drive()
