"""Runs on hosts that have only ssh, with a real sshd on each."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

import ssh as private
from listeners import watching
from project import BIN, RATE, ROOT, Project, finish, printed, require, wait_until
from trainmark.launch.remote import ssh
from trainmark.launch.remote.over_ssh.heartbeat import SILENCE_SECONDS

# A login that talks, has variables of its own, and knows nothing of a Bourne shell's syntax.
ODD_LOGIN = """\
#!/bin/sh
printf 'Welcome!\\nYour quota is'
echo 'Permission denied (to the printer)' >&2
export NCCL_DEBUG=INFO CUDA_VISIBLE_DEVICES=3 PYTHONHOME=/nowhere
exec "$SSH_ORIGINAL_COMMAND"
"""
# One child leaves the session, and another does not listen to SIGTERM either.
STUBBORN = "setsid sleep 601 & setsid sh -c 'trap \"\" TERM; exec sleep 602' & exec sleep 603"
POLITE = "setsid sleep 601 & setsid sleep 602 & exec sleep 603"
SECRET = "hunter2-Zq81xw0Lk"
TELLS_ITS_VARIABLES = (
    'seen=$(grep -lsrFf <(echo "$API_TOKEN") /proc/[0-9]*/cmdline results .snakemake | wc -l); '
    'echo "rate $SIZE with $NCCL_ALGO ${NCCL_DEBUG-quiet}, a secret of ${#API_TOKEN} in $seen files and '
    'command lines"'
)


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    require(private.is_available(), private.NEEDS)
    folder = tmp_path_factory.mktemp("hosts")
    (folder / "login").write_text(ODD_LOGIN)
    options = f"ForceCommand sh {folder}/login\nMaxStartups 2"
    with private.Hosts(folder, 2, hostname="ubuntu", sshd_config=options) as started:
        yield started


def start(hosts, names, *arguments, **options):
    command = [*hosts.prefix, *ssh.command_on_all(names, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def ended(process):
    output, errors = process.communicate(timeout=120)
    return process.returncode, output, errors


def run_on(hosts, project):
    return project.spawn(*hosts.prefix, BIN / "trainmark", "run", "bench.yaml")


def wait_for_sleepers(hosts, *names):
    def count(name):
        time.sleep(0.2)  # the search is costly
        with suppress(psutil.Error):
            return [each.name() for each in hosts.processes(name)].count("sleep")

    wait_until(lambda: all(count(name) == 3 for name in names))


def wait_until_empty(hosts, *names):
    def is_empty(name):
        psutil.wait_procs(found := hosts.processes(name), timeout=1)
        return not found

    wait_until(lambda: all(map(is_empty, names)), seconds=3 * SILENCE_SECONDS)


def test_a_command_gets_its_folder_words_and_variables_through_any_login(hosts, tmp_path):
    (folder := tmp_path / 'it\'s a "$(folder)"\n!').mkdir()
    show = "import os, sys; print(os.getcwd(), sys.argv[1], *map(os.getenv, sys.argv[2:])); sys.exit(7)"
    names = ["ODD", "NCCL_DEBUG", "CUDA_VISIBLE_DEVICES", "SSH_AUTH_SOCK", "TRAINMARK_HOST"]
    env = os.environ | {"ODD": "a'\n$é", "CUDA_VISIBLE_DEVICES": "7", "SSH_AUTH_SOCK": "/gone"}
    process = start(hosts, ["h2"], sys.executable, "-c", show, "; `x`", *names, cwd=folder, env=env)
    assert ended(process) == (7, f"{folder} ; `x` a'\n$é None 3 None h2\n", "")


def test_logins_that_a_busy_sshd_turns_away_are_tried_again(hosts):
    status, output, errors = ended(start(hosts, ["h1"] * 5, "printenv", ssh.TASK_VARIABLE))
    assert (status, sorted(output.split()), errors) == (0, list("01234"), "")


def test_each_host_that_cannot_be_used_is_named_with_its_cause(hosts, tmp_path):
    address, other_key = hosts.addresses["h2"], (hosts.folder / "user_key.pub").read_text()
    (keys := tmp_path / "known_hosts").write_text(f"changed {other_key}")
    # The user's own config would accept any key.
    careless = f"HostName {address}\nStrictHostKeyChecking no\nUserKnownHostsFile {keys}"
    for name in ("new", "changed"):
        hosts.configure(f"Host {name}\nHostKeyAlias {name}\n{careless}")
    hosts.configure(f"Host closed\nHostName {address}\nPort 23\nHost down\nHostName {private.NETWORK}.99")
    expected = {
        "new": "host_key_unknown",
        "changed": "host_key_changed",
        "nobody@h2": "host_login_refused",
        "misspelt": "host_name_unknown",
        "closed": "host_without_sshd",
        "down": "host_without_route",
    }
    for name, code in expected.items():
        status, _, errors = ended(start(hosts, [name], "touch", tmp_path / "ran"))
        problem = ssh.problems(errors)[name]
        assert (status, problem.code) == (ssh.UNREACHED, code)
        assert problem.cause.startswith(f"{name} is unreachable") and problem.remedy
    assert keys.read_text() == f"changed {other_key}"
    assert not (tmp_path / "ran").exists()


def test_a_host_without_the_shared_folder_is_named(hosts, tmp_path):
    (folder := tmp_path / "only here").mkdir()
    subprocess.run([*hosts.on("h2"), "mount", "-t", "tmpfs", "own", tmp_path], check=True)
    status, _, errors = ended(start(hosts, ["h1", "h2"], "sh", "-c", POLITE, cwd=folder))
    codes = {name: each.code for name, each in ssh.problems(errors).items()}
    assert (status, codes) == (ssh.UNREACHED, {"h2": "host_lacks_folder"})
    wait_until_empty(hosts, "h1")


@pytest.mark.parametrize("victim", ["head", "ssh", "parent"])
def test_nothing_stays_on_a_host_when_a_process_of_the_head_is_killed(hosts, victim):
    command = ssh.command_on_all(["h1", "h2"], ["sh", "-c", STUBBORN if victim == "head" else POLITE])
    parent = psutil.Popen([*hosts.prefix, "sh", "-c", '"$@"; exit', "-", *command])
    wait_for_sleepers(hosts, "h1", "h2")
    (head,) = parent.children()
    {"parent": parent, "head": head, "ssh": head.children()[0]}[victim].kill()
    wait_until_empty(hosts, "h1", "h2")
    assert parent.wait(60) != 0


@pytest.mark.tensorflow
@pytest.mark.torch
def test_two_hosts_of_one_name_train_under_ddp_horovod_and_torchrun(hosts, project, built_horovod):
    shutil.copytree(ROOT / "examples", project / "examples")
    cases = [
        {"label": "ddp", "framework": "torch", "model": "mnist_mlp", "strategy": "ddp"},
        {"label": "horovod", "model": "mnist_mlp", "strategy": "horovod"},
        {"label": "torchrun", "command": "examples/torchrun_script.py", "launcher": "torchrun"},
    ]
    benchmark = {"name": "b", "cases": cases, "nodes": 2, "steps": 5, "warmup": 1, "timeout": "5m"}
    mpi = {"name": "mpi", "model": "mnist_mlp", "nodes": 2, "strategy_args": {"transport": "mpi"}}
    project.configure(benchmark, mpi, hosts=["h[1-2]"])
    with watching(hosts.holder("h1")) as first, watching(hosts.holder("h2")) as second:
        output = finish(run_on(hosts, project), passes=True)
    assert "transport mpi does not span several ssh hosts" in " ".join(output.split())
    for case in cases:
        row = project.row("runs", label=case["label"], metric="throughput")
        assert (row["status"], sorted(row["hosts"].split())) == ("ok", ["h1", "h2"])
    for label in ("ddp", "horovod"):
        weights = [line.split()[0] for line in printed(project, "Final weights", label=label)]
        assert len(weights) == 2 and len(set(weights)) == 1
        places = [printed(project, f"Worker {rank}", label=label)[0][:9] for rank in (0, 1)]
        assert sorted(places) == ["cpu on h1", "cpu on h2"]
    for name, seen in {"h1": first, "h2": second}.items():
        ours = {address for address, programs in seen.items() if any("sshd" not in each for each in programs)}
        assert ours == {hosts.addresses[name]}, seen


def test_ctrl_c_and_a_cut_link_leave_no_process_and_lose_only_their_run(hosts, tmp_path):
    project = Project(tmp_path / "Ann's runs")
    project.env = {"NCCL_ALGO": "ring", "SIZE": "12"}
    metrics = {"throughput": RATE["throughput"] | {"across_ranks": "sum"}}
    command = f"{TELLS_ITS_VARIABLES}; test {{repeat}} = 1 && exit; {POLITE}"
    benchmark = {"name": "b", "command": command, "launcher": "per_node", "nodes": 2, "metrics": metrics}
    project.configure(benchmark | {"env": {"API_TOKEN": SECRET}}, hosts="hostfile", repeats=2)
    (project / "hostfile").write_text("h2 slots=2\r\nroot@h1 slots=2\r\n")
    workflow = run_on(hosts, project)
    wait_for_sleepers(hosts, "h1", "h2")
    os.killpg(workflow.pid, signal.SIGINT)
    workflow.communicate(timeout=120)
    wait_until_empty(hosts, "h1", "h2")
    brief, long = project.records().values()
    assert (brief["status"], long["status"]) == ("ok", "interrupted")
    assert (sorted(brief["hosts"]), brief["inherited_env"]) == (["h2", "root@h1"], {"NCCL_ALGO": "ring"})

    # Beside it, a command whose output nobody takes for longer than a host waits for a heartbeat.
    unheard, since = start(hosts, ["h1"], "head", "-c", "9000000", "/dev/zero"), time.monotonic()
    workflow = run_on(hosts, project)
    wait_for_sleepers(hosts, "h1", "h2")
    hosts.cut("h2")
    try:
        wait_until_empty(hosts, "h2")
        assert "lost h2" in " ".join(finish(workflow, passes=False).split())
    finally:
        hosts.mend("h2")
    assert time.monotonic() - since > SILENCE_SECONDS
    status, output, _ = ended(unheard)
    assert (status, len(output)) == (0, 9_000_000)
    wait_until_empty(hosts, "h1")

    kept, long = project.records().values()
    assert kept == brief, "the second call found it stale"
    assert long["status"] == "interrupted" and "lost h2" in long["reason"]
    assert [row["value"] for row in project.rows("runs", repeat="2") if row["value"]] == []
    assert float(project.row("runs", repeat="1", metric="throughput")["value"]) == 24
    told = re.findall(r"with (.+)", project.log(repeat="1"))
    assert told == [f"ring quiet, a secret of {len(SECRET)} in 0 files and command lines"] * 2
