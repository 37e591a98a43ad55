"""`trainmark accept` on hosts with a real sshd, and on a real Slurm."""

import re
import subprocess

import pytest
import yaml

import ssh
from project import BIN, ROOT, Project, require

pytestmark = pytest.mark.torch

# With it every timed part takes equally long on all hosts, so that a busy machine makes none a suspect.
STEADY_CLOCK = (
    "import itertools, time\nticks = itertools.count()\ntime.perf_counter = lambda: next(ticks) / 4\n"
)
WRONG_BITS = f"export PYTHONPATH={ROOT}/tests/training/faulty_node:$PYTHONPATH FAULTS='clock product'"


def accept(project, prefix, *options, setup=()):
    (project / "clock").mkdir()
    (project / "clock/sitecustomize.py").write_text(STEADY_CLOCK)
    setup = [f"export PYTHONPATH={project / 'clock'}:$PYTHONPATH", *setup]
    (project / "site.yaml").write_text(yaml.safe_dump({"defaults": {"setup": setup}}))
    process = project.spawn(*prefix, BIN / "trainmark", "accept", "site.yaml", "--seconds", "0.01", *options)
    try:
        output, _ = process.communicate(timeout=900)
    finally:
        process.kill()
    return subprocess.CompletedProcess(options, process.returncode, output)


def verdicts(project, host):
    return {row["probe"]: row["verdict"] for row in project.rows("nodes", host=host)}


@pytest.fixture(scope="module")
def accepted(tmp_path_factory):
    """A project after the acceptance of two sound hosts, one with wrong bits, and one that is down."""
    require(ssh.is_available(), ssh.NEEDS)
    project = Project(tmp_path_factory.mktemp("project"))
    with ssh.Hosts(tmp_path_factory.mktemp("hosts"), 4) as hosts:
        hosts.cut("h2")
        on_h3 = f'test "$(hostname)" != h3 || {WRONG_BITS}'
        ended = accept(project, hosts.prefix, "--hosts", "h[1-4]", setup=[on_h3])
    assert ended.returncode == 1, ended.stdout
    return project, ended.stdout


def test_a_host_that_is_down_is_named_before_anything_runs(accepted):
    project, output = accepted
    assert verdicts(project, "h2") == {"reachable": "bad"}
    assert output.index("h2 is unreachable") < output.index("Round 1")


def test_a_host_with_wrong_bits_is_named_once_it_has_shown_them_again(accepted):
    project, output = accepted
    assert [probe for probe, verdict in verdicts(project, "h3").items() if verdict != "ok"] == ["bits"]
    assert "Not yet clear: h3 (bits)" in output
    assert set((project / "reports/exclude.txt").read_text().strip().split(",")) == {"h2", "h3"}


@pytest.mark.parametrize("host", ["h1", "h4"])
def test_the_other_hosts_are_still_judged(accepted, host):
    project, _ = accepted
    speeds = ["matmul_rate", "memory_bandwidth", "allreduce_bus_bandwidth", "link", "training"]
    speeds += ["storage_write_rate", "storage_read_rate"]
    assert verdicts(project, host) == dict.fromkeys([*speeds, "bits"], "ok")
    assert all(float(project.row("nodes", host=host, probe=probe)["value"]) > 0 for probe in speeds)


def test_each_run_was_on_the_hosts_of_its_trial(accepted):
    project, _ = accepted
    places = {(row["nodelist"], row["hosts"].replace(" ", ",")) for row in project.rows("runs")}
    assert places == {(each, each) for each in ("h1", "h3", "h4", "h1,h3", "h1,h4", "h3,h4")}


def test_the_verdicts_are_rendered_again_from_the_stored_runs(accepted):
    project, _ = accepted
    table = project / "reports/nodes.csv"
    before = table.read_text()
    table.unlink()
    (project / "reports/exclude.txt").unlink()
    project.trainmark("report")
    assert table.read_text() == before


@pytest.mark.slurm
def test_a_partition_is_accepted_in_one_job_and_a_drained_node_is_named(slurm, project):
    with slurm.drained("n2", "bad fan"):
        ended = accept(project, slurm.prefix, "--partition", "main")
    assert ended.returncode == 1, ended.stdout
    [job] = re.findall(r"Submitted job (\d+)", ended.stdout)
    assert {run["job_id"] for run in project.records().values()} == {job}
    # The cluster's GPUs are placeholders.
    assert {row["device"] for row in project.rows("runs")} == {"cpu"}
    assert set(verdicts(project, "n1").values()) == {"ok"}
    assert "bad fan" in project.row("nodes", host="n2", verdict="bad")["reason"]
    assert (project / "reports/exclude.txt").read_text().strip() == "n2"
