"""`trainmark accept` as docs/guides/accept.md calls it, on hosts with a real sshd and on a real Slurm."""

import re
import shlex
from dataclasses import replace

import pytest
import yaml

import guides
import ssh
from benchmarks.simulated_fleet import Fleet, hosts_named
from project import ROOT, Project, require
from steady_clock import steady_clock
from trainmark.analysis import result
from trainmark.report.sentences import nodes

pytestmark = pytest.mark.torch

WRONG_BITS = f"export PYTHONPATH={ROOT}/tests/training/faulty_node:$PYTHONPATH FAULTS='clock product'"
STEPS = ("login", "ssh", "slurm", "evidence", "exclude", "again")
VERDICT = re.compile(r"\* |\d+ of \d+ nodes|All \d+ nodes")


def guide(project, prefix, setup=()):
    """Return the commands of the guide by name. They run behind the prefix, with short timings."""
    setup = [steady_clock(project), *setup]
    (project / "site.yaml").write_text(yaml.safe_dump({"defaults": {"setup": setup}}))
    changes = {word: f"{shlex.join(prefix)} {word}" for word in ("ssh ", "sbatch ", "trainmark accept ")}
    changes |= {"accept --": "accept site.yaml --seconds 0.01 --", "--partition gpu": "--partition main"}
    changes |= {"--hosts h1,h2,h3\n": "--hosts h2\n"}
    return dict(zip(STEPS, guides.read("accept.md", changes), strict=True))


def take(step, project):
    [done] = guides.follow([step], project)
    return done


def verdicts(project, host):
    return {row["probe"]: row["verdict"] for row in project.rows("nodes", host=host)}


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """The guide's steps on two sound hosts, one with wrong bits, and one that is down until its repair."""
    require(ssh.is_available(), ssh.NEEDS)
    project = Project(tmp_path_factory.mktemp("project"))
    with ssh.Hosts(tmp_path_factory.mktemp("hosts"), 4) as hosts:
        steps = guide(project, hosts.prefix, [f'test "$(hostname)" != h3 || {WRONG_BITS}'])
        take(steps["login"], project)
        hosts.cut("h2")
        assert take(steps["ssh"], project).status == 1, steps["ssh"].output
        take(steps["evidence"], project)
        before_the_repair = project.copy_to(tmp_path_factory.mktemp("copy") / "project")
        hosts.mend("h2")
        take(steps["again"], project)
    return steps, before_the_repair, project


@pytest.fixture
def accepted(followed):
    steps, before_the_repair, _ = followed
    return before_the_repair, steps["ssh"].output


def test_the_guide_shows_what_is_printed(followed):
    steps, _, _ = followed
    assert (steps["login"].status, len(steps["login"].output.split())) == (0, 4)
    assert steps["evidence"].output.startswith(steps["evidence"].shown[0])
    assert "\nh3,bad,bits," in steps["evidence"].output
    # A link that is really slow takes minutes to prove, so the verdicts are those of a simulated fleet.
    for name, count, speeds in [("ssh", 4, {("link", "h2"): 0.8}), ("again", 3, {})]:
        step = steps[name]
        about_the_fault = [line for line in step.shown if VERDICT.match(line)]
        others = [line for line in step.shown if not VERDICT.match(line)]
        guides.assert_shown(replace(step, shown=others), varying=[r"h\[.*", r"\(.*\)", "× .*"])
        simulated = simulated_verdicts(count, speeds)
        guides.assert_shown(replace(step, shown=about_the_fault, output=simulated), varying=["up to .*"])


def simulated_verdicts(count, speeds):
    hosts = hosts_named(count)
    acceptance = Fleet(hosts, speeds=speeds, noise=0.002, noises={"write": 0.1}).accept()
    fleet = result.Fleet(hosts, acceptance, "samples/s")
    return "\n".join([*(f"* {text}" for text in nodes.findings(fleet)), nodes.outcome(fleet)])


def test_a_repaired_host_passes_and_the_earlier_verdicts_are_kept(followed):
    steps, before_the_repair, project = followed
    assert steps["again"].status == 0, steps["again"].output
    assert set(verdicts(project, "h2").values()) == {"ok"}
    assert not (project / "reports/exclude.txt").read_text().strip()
    [earlier] = project.folder.glob("reports/earlier/*/exclude.txt")
    assert earlier.read_text() == (before_the_repair / "reports/exclude.txt").read_text()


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
    steps = guide(project, slurm.prefix)
    with slurm.drained("n2", "bad fan"):
        ended = take(steps["slurm"], project)
    assert ended.status == 1, ended.output
    [job] = re.findall(r"Submitted job (\d+)", ended.output)
    assert {run["job_id"] for run in project.records().values()} == {job}
    # The cluster's GPUs are placeholders.
    assert {row["device"] for row in project.rows("runs")} == {"cpu"}
    assert set(verdicts(project, "n1").values()) == {"ok"}
    assert "bad fan" in project.row("nodes", host="n2", verdict="bad")["reason"]
    assert (project / "reports/exclude.txt").read_text().strip() == "n2"

    (project / "train.sh").write_text("#!/bin/sh\n#SBATCH --hold\n")
    assert take(steps["exclude"], project).status == 0
    assert slurm.ask("squeue", "-h", "-t", "pending", "-o", "%x") == ["n2"]
    slurm.clear()
