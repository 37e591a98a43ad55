"""The names of ssh hosts, the variables that they get, and the folder through which their tasks meet."""

import os
import socket
import threading
from types import SimpleNamespace

import pytest

from trainmark.config.hosts import parse_hosts
from trainmark.config.source import read_source
from trainmark.config.validation import read_config
from trainmark.launch.network import shared_folder
from trainmark.launch.network.addresses import agree_on_address
from trainmark.launch.remote.over_ssh import failures, heartbeat, variables
from trainmark.messages.errors import UserError
from trainmark.provenance.variables import counts
from trainmark.system import network
from trainmark.system.processes.process_tree import StopRequest


@pytest.mark.parametrize(
    "saved",
    [
        b"h2\nh1\nh10\n",
        b"\xef\xbb\xbf# the new ones\r\n\r\n  h2 slots=8\r\nh1\tslots = 8 max_slots=16 # slow\r\nh10 8",
        b"h2:8\nh1:8\nh2:8\nH1\nroot@h1\nh10:8\n",
        b"h2\nh[1-2,10] slots=4\n",
        b"h2, h1, h10\n",
        b'"h2",\n"h1",\n"h10",\n',
        "h2\r\nh1\r\nh10\r\n".encode("utf-16"),
    ],
)
def test_a_hostfile_gives_each_host_once_and_in_its_order(tmp_path, saved):
    (tmp_path / "my hosts").write_bytes(saved)
    assert parse_hosts("my hosts", [tmp_path]) == ["h2", "h1", "h10"]


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ("h1", ["h1"]),
        ("h2,gpu-[08-10].lab, h1", ["h2", "gpu-08.lab", "gpu-09.lab", "gpu-10.lab", "h1"]),
        (["me@h[1,3]", "192.0.2.[9-10]"], ["me@h1", "me@h3", "192.0.2.9", "192.0.2.10"]),
        (["2001:db8::8", "me@[2001:db8::1]", "h1:8"], ["2001:db8::8", "me@2001:db8::1", "h1"]),
    ],
)
def test_hosts_are_named_by_sets_addresses_and_users(given, names):
    assert parse_hosts(given) == names


@pytest.mark.parametrize(
    ("given", "words"),
    [
        *(([name], "is no host") for name in ("-oProxyCommand=id", "me@-x", "$(id)", "a`b`", "a'b", "@all")),
        ("h1,8", "'8' is no host"),
        ("h[1-4", "is no host"),
        ("h[4-1]", "no set of hosts"),
        ("h[1-99999]-[1-99999]", "over 100,000 hosts"),
        ("h1:2222", "Port and User in ~/.ssh/config"),
        ("hosts.txt", "there is no hostfile"),
        ([], "no host is named"),
        ([{"h1": "8"}], "give a list of hosts"),
    ],
)
def test_what_is_no_host_is_refused(given, words):
    with pytest.raises(ValueError, match=words):
        parse_hosts(given)


@pytest.mark.parametrize("line", ["192.0.2.1 h2", "Our machines", "h2,checked", "h2 port=2222"])
def test_a_line_that_could_pass_for_several_hosts_is_refused(tmp_path, line):
    (tmp_path / "hostfile").write_text(f"h1\n{line}\n")
    with pytest.raises(ValueError, match=f"line 2: '{line}' is not one host"):
        parse_hosts("hostfile", [tmp_path])


def test_a_config_finds_the_hostfile_beside_it_and_the_command_line_replaces_it(tmp_path):
    config = tmp_path / "bench.yaml"
    config.write_text("hosts: hostfile\nbenchmarks: [{name: a, command: echo}]\n")
    with pytest.raises(UserError, match=r"bench.yaml:1:1: hosts: there is no hostfile"):
        read_config(read_source(config), {})
    (tmp_path / "hostfile").write_text("h1 slots=8\n")
    assert read_config(read_source(config), {}).hosts == ["h1"]
    assert read_config(read_source(config), {"hosts": "h[3-4]"}).hosts == ["h3", "h4"]


def test_a_host_has_the_variables_that_a_run_records_and_its_own_gpus(tmp_path):
    head = {"NCCL_ALGO": "ring", "PATH": "/head", "HOME": str(tmp_path), "TMPDIR": str(tmp_path / "gone")}
    head |= {"CUDA_VISIBLE_DEVICES": "7", "SSH_AUTH_SOCK": "s", "SLURM_JOB_ID": "1", "TRAINMARK_PARENTS": "p"}
    login = {
        "NCCL_DEBUG": "INFO",
        "PATH": "/host",
        "HOME": "/own",
        "TMPDIR": "/t",
        "CUDA_VISIBLE_DEVICES": "0",
    }
    there = variables.on_this_host(variables.to_send(head), login)
    kept = {name: head[name] for name in ("NCCL_ALGO", "PATH", "HOME")}
    assert there == kept | {"TMPDIR": "/t", "CUDA_VISIBLE_DEVICES": "0"}
    assert [name for name in head | there if counts(name) and head.get(name) != there.get(name)] == []


def test_a_login_through_loopback_gives_other_hosts_no_address(monkeypatch):
    own = {"127.0.0.1": "lo", "172.17.0.1": "docker0", "192.0.2.1": "eth0"}
    both = own | {"::1": "lo", "2001:db8::1": "eth0"}
    monkeypatch.setattr(network, "_interfaces", lambda *families: own if len(families) == 1 else both)
    called = ["127.0.0.1", "::1", "192.0.2.1", "::ffff:192.0.2.1", "2001:db8::1"]
    found = [network.address_of_login(f"client 1 {address} 22") for address in called]
    assert found == ["", "", "192.0.2.1", "192.0.2.1", "192.0.2.1"]


@pytest.mark.parametrize(
    ("errors", "code", "is_tried_again"),
    [
        ("ssh: connect to host h1 port 22: Connection timed out", "host_silent", False),
        ("Connection timed out during banner exchange", "host_silent", True),
        ("kex_exchange_identification: read: Connection reset by peer", "host_unreachable", True),
        (
            "channel 0: open failed: connect failed: No route to host\n"
            "kex_exchange_identification: Connection closed by remote host",
            "host_without_route",
            False,
        ),
    ],
)
def test_only_a_busy_sshd_is_asked_again(errors, code, is_tried_again):
    problem = failures.explain("h1", errors, is_status_of_ssh=True)
    assert (problem.code, failures.tries_for(problem, errors) > 1) == (code, is_tried_again)


@pytest.mark.parametrize(
    ("sent", "heard", "was_cut"),
    [
        ([0, 1, 2, 3], [500, 501, 502.9, 503], False),
        ([0, 1, 16, 17], [500, 501, 516, 517], False),  # a busy head
        ([0, 1, 2, 3], [500, 501, 510, 510], True),
    ],
)
def test_a_link_that_was_down_for_a_while_is_told_from_a_busy_head(monkeypatch, sent, heard, was_cut):
    listener, beats = heartbeat.Listener(0, on_end=lambda: None), iter(f"{at}\n".encode() for at in sent)
    monkeypatch.setattr(listener, "_next_chunk", lambda: next(beats, b""))
    monkeypatch.setattr(heartbeat, "time", SimpleNamespace(monotonic=iter(heard).__next__))
    listener.run()
    assert listener.was_cut() == was_cut


def test_a_node_that_cannot_call_its_neighbour_names_both():
    with socket.socket() as deaf:
        deaf.bind((network.LOOPBACK, 0))
        told = iter([network.LOOPBACK, deaf.getsockname()])
        with pytest.raises(UserError, match=r"h2 cannot reach h1 at 127.0.0.1 \(Connection refused\)"):
            agree_on_address(["h1", "h2"], 1, lambda own: [next(told), own], {}, by_ssh=False)


def test_tasks_meet_in_a_folder_whose_listing_is_cached(tmp_path, monkeypatch):
    """As on NFS with nocto, a client sees the files of others only after it has changed the folder itself."""
    client, glob, utime = threading.local(), type(tmp_path).glob, os.utime

    def touch(path):
        utime(path)
        client.listing = list(glob(path, "*"))

    monkeypatch.setattr(shared_folder, "_LONGEST_POLL", 0.011)
    monkeypatch.setattr(os, "utime", touch)
    monkeypatch.setattr(
        type(tmp_path), "glob", lambda _, pattern: [each for each in client.listing if each.match(pattern)]
    )
    stop, heard = StopRequest(), {}

    def task(number):
        client.listing = []
        heard[number] = shared_folder.Exchange(tmp_path, number, 4, 2, stop)(f"task {number}")

    tasks = [threading.Thread(target=task, args=[number]) for number in range(4)]
    for each in tasks:
        each.start()
    for each in tasks:
        each.join(20)
    stop.signal_name = "SIGTERM"
    assert heard == {number: ["task 0", "task 2"] for number in range(4)}
