"""The servers of a run listen on one address, and ours answer only those who know the run's secret."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from unittest.mock import patch

import pytest

from listeners import listening_addresses
from project import private_network
from trainmark.launch.launchers import launch_for
from trainmark.launch.network.rendezvous import ADDRESS_VARIABLE
from trainmark.launch.node import local_context
from trainmark.launch.process import Process
from trainmark.system import listening, network
from trainmark.system.secrets import secret_env

# Listens on every interface as PyTorch and gRPC do, on the run's port and on one of its own.
SERVER = """\
import socket, sys
dual = {"family": socket.AF_INET6, "dualstack_ipv6": True} if socket.has_dualstack_ipv6() else {}
ours, own = socket.create_server(("", int(sys.argv[1])), **dual), socket.create_server(("", 0))
socket.create_connection(("127.0.0.9", int(sys.argv[1]))).close()  # as by the host's name
print(sys.argv[1], own.getsockname()[1], flush=True)
sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def _fresh_cache_and_variables():
    listening.library.cache_clear()
    with patch.dict(os.environ):
        yield
    listening.library.cache_clear()


@pytest.fixture
def launched(entries):
    return lambda keys: launch_for(local_context(entries(f"device: cpu, {keys}")[0].spec, 1)[0])


@contextmanager
def started(process, *prefix):
    env = os.environ | secret_env.reveal(process.env)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*prefix, *process.arguments], env=env, **pipes) as child:
        yield child


@pytest.mark.parametrize(
    "keys",
    [
        "command: 'exec {python} server.py $MASTER_PORT', launcher: srun",
        "command: 'exec {python} server.py {master_port}', setup: ['export LD_PRELOAD=']",
    ],
)
def test_a_commands_server_on_the_runs_port_keeps_to_loopback_and_its_others_are_its_own(launched, keys):
    Path("server.py").write_text(SERVER)
    with launched(keys) as launch, started(launch.processes[0], *private_network()) as child:
        port, own = map(int, child.stdout.readline().split())
        assert listening_addresses(child.pid) == {("127.0.0.1", port), ("0.0.0.0", own)}


def test_on_several_nodes_servers_keep_to_the_chosen_address():
    Path("server.py").write_text(SERVER)
    process = Process([sys.executable, "server.py", "2222"], listening.only_on("127.0.0.9", (), {}), [])
    with started(process, *private_network()) as child:
        child.stdout.readline()
        assert [address for address, _ in listening_addresses(child.pid)] == ["127.0.0.9"] * 2


def test_the_rendezvous_takes_no_write_without_the_secret_and_the_record_lacks_it(launched):
    with launched("command: train, launcher: horovod, workers: 2") as launch:
        launch.after_start()
        host, _, secret = secret_env.reveal(launch.processes[0].env)[ADDRESS_VARIABLE].partition("/")

        def ask(method, path, body=None):
            connection = HTTPConnection(host)
            connection.request(method, path, body)
            with connection.getresponse() as answer:
                return answer.status, answer.read()

        assert ask("PUT", f"/{secret}:1/global/0", b"ours")[0] == 200
        for wrong in ("/global/0", f"/{secret[:-1]}:1/global/0", "/:1/global/0"):
            assert [ask(method, wrong)[0] for method in ("PUT", "GET", "DELETE")] == [403] * 3
        assert ask("GET", f"/{secret}:1/global/0") == (200, b"ours")
        assert len(secret) == 32
        assert secret not in json.dumps([(each.arguments, each.env) for each in launch.processes])


def test_without_a_compiler_servers_that_no_private_network_holds_are_refused(entries, monkeypatch):
    Path("own.py").write_text("def model(): ...")
    keys = "model: 'own.py:model', device: cpu, workers: 2, strategy: [multi_worker, mirrored]"
    monkeypatch.setenv("PATH", "")
    refused, plain = (each.skip_reason for each in entries(keys))
    assert ("apt install gcc" in str(refused), plain) == (True, None)
    monkeypatch.setenv(network.SWITCH, "off")
    assert [each.skip_reason for each in entries(keys)] == [None, None]
