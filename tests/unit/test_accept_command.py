"""`trainmark accept` from its options to its report, on made-up hosts."""

import json
import time
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from benchmarks.made_up_pool import MadeUpPool, made_up_host
from project import RATE
from trainmark.cli import app
from trainmark.messages.launch import RunMessage
from trainmark.plan.target import PoolTarget
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.nodes import Trial, Work
from trainmark.schema.pool import Pool, Reach
from trainmark.schema.run import Run
from trainmark.schema.status import Status
from trainmark.store import Store
from trainmark.system.interpreter import Interpreter
from trainmark.workflow.accept.cells import TrialPlanner
from trainmark.workflow.accept.fleet import fleet_of
from trainmark.workflow.accept.session import own_folder
from trainmark.workflow.accept.site import read_site
from trainmark.workflow.pool.dispatch import Dispatcher
from trainmark.workflow.slurm import whole_partition
from trainmark.workflow.slurm.whole_partition import Outcome

pytestmark = pytest.mark.torch

H100 = "NVIDIA H100 80GB HBM3"
CRASH = Run(Status.FAILED, diagnostic=Diagnostic("crash", "libcuda.so is missing", "Install it"))


@pytest.fixture(autouse=True)
def in_the_project(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)


@pytest.fixture
def pool():
    return MadeUpPool([made_up_host(f"h{number}") for number in range(1, 5)])


def accept(pool, *options, exits=0):
    pool.started.clear()
    with pool.in_place_of_hosts():
        result = CliRunner().invoke(app, ["accept", *(options or ["--hosts", "h[1-4]"])])
    assert result.exit_code == exits, result.output
    assert "internal error" not in result.output
    return result.output


def interrupt(pool, runs, *options):
    def stop(_):
        if len(pool.started) == runs:
            raise KeyboardInterrupt

    pool.before_run = stop
    accept(pool, *options, exits=130)
    pool.before_run = lambda _: None
    return {spec.cell for spec in pool.started}


def excluded():
    return Path("reports/exclude.txt").read_text().strip()


def test_a_slow_host_is_named_with_its_cost_and_passes_once_it_is_repaired(pool):
    pool.speeds["h3"] = 0.8
    output, first = accept(pool, exits=1), {spec.cell for spec in pool.started}
    assert excluded() == "h3"
    assert "Not yet clear: h3 (matmul_rate" in output
    assert any(spec.training and spec.settings.nodelist.count(",") for spec in pool.started)
    pool.speeds.clear()
    accept(pool)
    assert excluded() == ""
    assert first.isdisjoint(spec.cell for spec in pool.started)
    assert [path.read_text().strip() for path in Path("reports/earlier").glob("*/exclude.txt")] == ["h3"]


def test_an_interrupted_call_leaves_no_verdicts_and_is_resumed(pool, project):
    accept(pool)
    whole = len(pool.started)
    done = interrupt(pool, 7)
    assert [path.name for path in Path("reports").iterdir() if path.is_file()] == []
    assert CliRunner().invoke(app, ["report"]).exit_code == 2
    assert "is resumed" in accept(pool)
    assert len(pool.started) == whole - 7
    assert done <= {row["cell"] for row in project.rows("runs")}


@pytest.mark.parametrize("change", ["reboot", "hours", "settings", "variable"])
def test_a_call_is_not_resumed_once_something_has_changed(pool, monkeypatch, change):
    interrupt(pool, 3)
    first, options = [spec.settings.nodelist for spec in pool.started], ["--hosts", "h[1-4]"]
    if change == "reboot":
        pool.hosts[3] = replace(pool.hosts[3], boot="second")
    elif change == "hours":
        later = time.time() + 7200
        monkeypatch.setattr(time, "time", lambda: later)
    elif change == "settings":
        options += ["--jobs", "1"]
    else:
        monkeypatch.setenv("NCCL_SOCKET_IFNAME", "ib0")
    interrupt(pool, 3, *options)
    assert [spec.settings.nodelist for spec in pool.started] == first


def test_a_resumed_call_names_no_host_for_what_it_did_before_its_repair(pool):
    pool.speeds["h3"], pool.digests["h2"] = 0.5, "bad"
    interrupt(pool, 21)
    assert any(spec.settings.acceptance == "round 2" for spec in pool.started)
    pool.speeds.clear()
    pool.digests.clear()
    assert "is resumed" in accept(pool)


@pytest.mark.parametrize(
    ("hosts", "wrong", "runs"),
    [(2, ["h1"], 3), (2, ["h1"], 1), (4, ["h1", "h2", "h3"], 3), (4, ["h1", "h2"], 9)],
)
def test_bits_from_before_a_repair_have_no_vote(pool, hosts, wrong, runs):
    del pool.hosts[hosts:]
    pool.digests = dict.fromkeys(wrong, "bad")
    interrupt(pool, runs)
    pool.digests.clear()
    assert "is resumed" in accept(pool)


def test_what_fails_on_every_host_is_no_verdict_and_the_next_call_starts_anew(pool):
    pool.before_run = lambda _: CRASH
    output = accept(pool, exits=2)
    assert "libcuda.so is missing" in output
    assert "train.log ends in:" in output
    assert not any(spec.training for spec in pool.started)
    assert not Path("reports/nodes.csv").exists()
    pool.before_run = lambda _: None
    assert "is resumed" not in accept(pool)


def test_a_host_that_can_reach_no_other_is_bad(pool):
    cut = Run(Status.INTERRUPTED, diagnostic=RunMessage.COULD_NOT_RUN(error="no route to h2"))
    pool.before_run = lambda spec: cut if spec.settings.nodes > 1 and "h2" in spec.settings.nodelist else None
    accept(pool, exits=1)
    assert excluded() == "h2"


def test_a_host_that_hangs_is_bad_and_is_waited_for_only_once(pool):
    hung = Run(Status.TIMEOUT, diagnostic=RunMessage.TIMEOUT(seconds=90, limit="timeout"))
    pool.before_run = lambda spec: hung if "h2" in spec.settings.nodelist else None
    accept(pool, exits=1)
    assert excluded() == "h2"
    first, *later = [spec.timeout for spec in pool.started if "h2" in spec.settings.nodelist]
    assert (first, set(later)) == (90, {40})
    assert {spec.timeout for spec in pool.started if "h2" not in spec.settings.nodelist} == {90}


def test_a_host_that_is_lost_on_the_way_is_bad_and_the_others_are_judged(pool, project, monkeypatch):
    watchers, real = [], Dispatcher.__init__
    monkeypatch.setattr(Dispatcher, "__init__", lambda *given: watchers.append(given[4]) or real(*given))

    def lose(spec):
        if len(pool.started) > 5 and "h2" in spec.settings.nodelist:
            watchers[0].lose_host("h2", Diagnostic("lost", "its link was cut"))
            return Run(Status.INTERRUPTED, diagnostic=RunMessage.UNFINISHED())
        return None

    pool.before_run = lose
    accept(pool, exits=1)
    assert excluded() == "h2"
    assert {row["verdict"] for row in project.rows("nodes") if row["host"] != "h2"} == {"ok"}


def test_jobs_limits_the_runs_at_once(pool, monkeypatch):
    limits, real = [], Dispatcher.__init__
    monkeypatch.setattr(Dispatcher, "__init__", lambda *given: limits.append(given[3]) or real(*given))
    interrupt(pool, 0, "--hosts", "h[1-4]", "--jobs", "2")
    assert limits == [2]


@pytest.mark.parametrize("options", [["--hosts", "h[1-4]"], ["--partition", "main"]])
def test_without_pytorch_nothing_is_started_or_submitted(pool, monkeypatch, options):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(Interpreter, "distribution", lambda *_: None)
    assert "pip install torch" in accept(pool, *options, exits=2)
    assert not pool.started


def test_a_partition_whose_nodes_are_all_drained_still_gets_its_report(pool, project, monkeypatch):
    nothing_ran = Outcome({"n1": "drained: bad fan", "n2": "down: no power"}, None)
    monkeypatch.setattr(whole_partition, "run_on_all_nodes", lambda *_, **__: nothing_ran)
    accept(pool, "--partition", "main", exits=1)
    assert excluded() == "n1,n2"
    assert "no power" in project.row("nodes", host="n2")["reason"]


def test_a_project_keeps_its_results_and_its_report(pool, project):
    defaults = {"device": "cpu", "seconds": 600, "repeats": 1, "env": {"SITE": "here"}}
    project.configure({"name": "mine", "command": "echo rate 5", "metrics": RATE}, defaults=defaults)
    project.measure()
    (project / "reports/notes.txt").write_text("mine")
    before, runs = (project / "reports/summary.csv").read_text(), project.records()
    output = accept(pool, "bench.yaml", "--hosts", "h[1-4]")
    [kept] = Path("reports/earlier").iterdir()
    assert str(kept) in output
    assert (kept / "summary.csv").read_text() == before
    assert json.loads((kept / "plan.json").read_text())["entries"][0]["benchmark"] == "mine"
    assert all(spec.settings.env == {"SITE": "here"} and spec.settings.seconds < 9 for spec in pool.started)
    project.measure()
    assert runs.items() <= project.records().items()
    assert (project / "reports/summary.csv").read_text() == before
    assert (project / "reports/notes.txt").exists()
    assert project.rows("nodes")


def test_a_run_keeps_a_copy_of_the_acceptance_and_leaves_its_exclude_list(pool, project):
    pool.speeds["h3"] = 0.8
    accept(pool, exits=1)
    before = {
        path.name: path.read_bytes() for path in [*Path("reports").glob("*.*"), Path("results/plan.json")]
    }
    project.configure({"name": "mine", "command": "echo rate 5", "metrics": RATE}, defaults={"repeats": 1})
    project.measure()
    [kept] = Path("reports/earlier").iterdir()
    assert {path.name: path.read_bytes() for path in kept.glob("*.*")} == before
    assert excluded() == "h3"
    assert {row["benchmark"] for row in project.rows("runs")} == {"mine"}


def test_a_call_that_measures_nothing_leaves_the_verdicts_and_says_so(pool, monkeypatch):
    pool.speeds["h3"] = 0.8
    accept(pool, exits=1)
    Path("gpu.yaml").write_text("hosts: [h1]\ndefaults: {device: gpu}")
    with monkeypatch.context() as without_slurm:
        without_slurm.setenv("PATH", "")
        for options in (["--partition", "nope"], ["--hosts", ""], ["missing.yaml"], ["gpu.yaml"]):
            assert "still those of the earlier acceptance" in accept(pool, *options, exits=2)
            assert (excluded(), Path("reports/earlier").exists()) == ("h3", False)
    pool.before_run = lambda _: CRASH
    output = accept(pool, exits=2)
    assert "have moved to reports/earlier/" in output
    assert "still those" not in output
    assert not Path("reports/exclude.txt").exists()


@pytest.mark.parametrize(
    ("config", "options", "said"),
    [
        ("defaults: {}", [], "say which nodes"),
        ("defaults: {}", ["--hosts", ""], "--hosts is empty"),
        ("defaults: {}", ["--hosts", "h1", "--partition", "main"], "Give only one"),
        ("hosts: [h1]", ["--seconds", "soon"], "--seconds"),
        ("hosts: [h1]\ndefaults: {device: gpu}", [], "finds no GPU"),
        ("hosts: [h1]\ndefaults: {threads: [1, 2]}", [], "site.yaml:2:12: defaults.threads"),
        ("hosts: [h1]\ndefaults: {batch_size: 8}", [], "takes only"),
        ("hosts: [h1]\nenvironments: {mine: {python: python3}}", [], "defaults: {environment: mine}"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(pool, config, options, said):
    Path("site.yaml").write_text(config)
    assert said in accept(pool, "site.yaml", *options, exits=2)
    assert not pool.started


def test_only_the_libraries_that_the_trials_use_part_peers():
    usual = {"python": "3.11", "libc": "2.36", "torch": "2.8", "nvidia-nccl-cu12": "2.27", "keras": "3.16"}
    nodes = [replace(made_up_host(name), libraries=usual | {name: "0"}) for name in usual]
    first, *others = fleet_of(
        Pool(Reach.SSH, (replace(made_up_host("h"), libraries=usual), *nodes)), {}, "auto"
    )
    assert [host.name for host in others if host.kind == first.kind] == ["keras"]


def test_a_host_that_lacks_pytorch_is_bad_beside_those_that_have_it(pool):
    pool.hosts[:3] = [replace(host, libraries={"torch": "2.8"}) for host in pool.hosts[:3]]
    pool.before_run = lambda spec: CRASH if "h4" in spec.settings.nodelist else None
    accept(pool, exits=1)
    assert excluded() == "h4"


def test_a_list_of_the_users_own_is_not_overwritten(pool):
    Path("reports").mkdir()
    Path("reports/exclude.txt").write_text("n7")
    assert "mv reports/exclude.txt" in accept(pool, exits=2)
    assert (excluded(), pool.started) == ("n7", [])


def test_two_acceptances_do_not_share_a_folder(pool):
    with own_folder():
        assert "another acceptance runs" in accept(pool, exits=2)


def test_nodes_with_gpus_are_probed_and_trained_on_all_of_them(monkeypatch):
    monkeypatch.setattr(Interpreter, "is_cpu_build", lambda *_: False)
    nodes = [made_up_host("a", (H100,) * 8), made_up_host("b", (H100,) * 8), made_up_host("c", ("Tesla T4",))]
    surveyed = Pool(Reach.SSH, (*nodes, made_up_host("placeholders", ("", ""))))
    hosts = fleet_of(surveyed, {}, "auto")
    assert [host.kind.gpus for host in hosts] == [8, 8, 1, 0]
    assert "matmul_rate" in hosts[0].floors
    planner = TrialPlanner(read_site(None), hosts, PoolTarget(surveyed), Store())

    def settings(work, *names):
        planned = planner.cell(Trial(1, work, names), "call")
        assert not planned.skip_reason
        return planned.spec.settings

    assert (settings(Work.PROBES, "a").gpus_needed, settings(Work.LINK, "a", "b").gpus_needed) == (8, 16)
    cost, alone = settings(Work.COST, "a", "b"), settings(Work.TRAINING, "c")
    assert (cost.model, cost.strategy, cost.gpus_needed, cost.precision) == (
        "gpt",
        "ddp",
        16,
        "mixed_bfloat16",
    )
    assert (alone.strategy, alone.precision) == ("single", "mixed_float16")
    assert settings(Work.PROBES, "placeholders").device == "cpu"
    assert not any(host.kind.gpus for host in fleet_of(surveyed, {}, "cpu"))
