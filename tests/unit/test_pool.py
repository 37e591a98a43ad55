"""A pool's decisions, on made-up hosts: what fits, which kind a cell gets, and who gets a lease."""

import fcntl
import json
from contextlib import suppress
from dataclasses import replace

import pytest

from trainmark.launch import host_locks, placement
from trainmark.launch.machine_lock import VARIABLE
from trainmark.launch.remote import srun
from trainmark.messages.pool import PoolMessage
from trainmark.plan.build import make_plan
from trainmark.plan.nodes.chooser import Choice
from trainmark.plan.nodes.fit import meets
from trainmark.plan.target import SUBMITTED_DEFAULTS, Allocation, Cluster, PoolTarget
from trainmark.provenance.changes import CurrentState
from trainmark.schema.files import log_path
from trainmark.schema.pool import LEASE, CellDefaults, Host, Lease, Pool, Reach
from trainmark.schema.run import CLOCK_METHOD, Run
from trainmark.schema.settings import ProbeSettings
from trainmark.schema.spec import Spec
from trainmark.schema.status import Status
from trainmark.store import Store
from trainmark.system.machine import inherited_env
from trainmark.system.processes.process_tree import StopRequest
from trainmark.workflow.pool.allocation import allocation_from, silent_nodes, with_node_facts
from trainmark.workflow.pool.leases import Leases, Request
from trainmark.workflow.pool.stopping import Ending
from trainmark.workflow.rounds import Rounds


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def host(name, gpu="NVIDIA A100-SXM4-80GB", gpus=2, cores=32, **facts):
    card = {"gpu": gpu, "driver": "580"}
    hardware = {"cpu": "Epyc", "cores": cores, "memory_gib": 500} | card
    return Host(name, hardware, (gpu,) * gpus, [card] * gpus, installed_cores=32, **facts)


def allocation(*hosts, **facts):
    return PoolTarget(Pool(Reach.SRUN, hosts, **{"job": "7", "partition": "main"} | facts))


def plan_of(target, folder, **keys):
    benchmark = {"name": "b", "command": "echo {workers}", "launcher": "srun"} | keys
    (folder / "b.yaml").write_text(json.dumps({"repeats": 2, "benchmarks": [benchmark]}))
    return make_plan(folder / "b.yaml", {}, target)


def due_after_measuring(target, folder, **keys):
    """Store the runs that are due as if the target had made them, and return how many those were."""
    rounds = Rounds(plan_of(target, folder, **keys), store := Store())
    runs = [run for job in rounds.next_round() for run in job]
    rounds.prepare([runs])
    for run in runs:
        facts = {"hardware": run.spec.hardware, "origin": run.spec.origin, "inherited_env": inherited_env()}
        hosts = [target.pool.hosts[0].name] if isinstance(target, PoolTarget) else []
        store.write_run(*run.key, Run(Status.OK, clock_method=CLOCK_METHOD, hosts=hosts, **facts))
        log_path(*run.key).touch()
    return len(runs)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"nodes": 2, "workers": 4, "partition": "debug,main", "constraint": "ib|eth"}, None),
        ({"gpu_type": "a100-80gb", "nodelist": "n[1-2]"}, None),
        ({"nodes": 2, "workers": 2, "nodelist": "n1,n3"}, None),
        ({"nodes": 4, "workers": 4}, PoolMessage.POOL_TOO_SMALL),
        ({"nodes": 3, "workers": 3}, PoolMessage.POOL_NODES_UNLIKE),
        ({"workers": 4}, PoolMessage.POOL_LACKS_GPUS),
        ({"partition": "debug"}, PoolMessage.POOL_OTHER_PARTITION),
        ({"constraint": "ib&nvme"}, PoolMessage.POOL_LACKS_FEATURES),
        ({"constraint": "[ib*2]"}, PoolMessage.POOL_CONSTRAINT_UNKNOWN),
        ({"gpu_type": "a10"}, PoolMessage.POOL_LACKS_GPU_TYPE),
        ({"gpu_type": "h100", "nodelist": "n1"}, PoolMessage.POOL_LACKS_GPU_TYPE),
        ({"nodelist": "n9"}, PoolMessage.POOL_LACKS_NODES),
        ({"threads": 16, "nodelist": "n3"}, PoolMessage.POOL_LACKS_CORES),
    ],
)
def test_a_cell_runs_only_where_it_gets_what_it_asks_for(folder, keys, reason):
    alike = [host(name, features=("ib",)) for name in ("n1", "n2")]
    (cell,) = plan_of(allocation(*alike, host("n3", "NVIDIA H100", cores=8)), folder, **keys).cells
    assert (cell.skip_reason and cell.skip_reason.code) == (reason and reason.code)


@pytest.mark.parametrize(
    ("constraint", "is_met"),
    [("a", True), ("a,c", False), ("c|b", True), ("a|c&c", False), ("a|(c&c)", True), ("(c|a)&b&a", True)],
)
def test_a_constraint_is_read_from_left_to_right(constraint, is_met):
    assert meets(constraint, ("a", "b")) is is_met


def test_cells_that_are_ranked_together_get_one_kind_of_node(folder):
    target = allocation(host("n1"), host("n2"), host("n3", "NVIDIA H100", gpus=4))
    cells = plan_of(target, folder, workers=[1, 4]).cells
    assert [target.nodes.choice_for(cell.spec).others for cell in cells] == [{"n3"}, {"n3"}]

    cases = [{"workers": 1}, {"workers": 2, "nodes": 2}, {"workers": 4, "nodes": 2}, {"workers": 4}]
    *fitting, other = plan_of(target := PoolTarget(target.pool), folder, cases=cases).cells
    assert {target.nodes.choice_for(cell.spec).others for cell in fitting} == {frozenset({"n1", "n2"})}
    assert PoolMessage.POOL_KIND_DIFFERS.matches(other.skip_reason)

    cells = plan_of(target := PoolTarget(target.pool), folder, gpu_type=["a100", "h100"]).cells
    assert [target.nodes.choice_for(cell.spec).others for cell in cells] == [{"n1", "n2"}, {"n3"}]


def test_results_count_again_only_on_like_nodes(folder):
    h100s = [host(name, "NVIDIA H100") for name in ("n3", "n4")]
    assert due_after_measuring(allocation(host("n1")), folder) == 2
    assert due_after_measuring(allocation(host("n2", cores=8), job="8"), folder) == 0
    assert due_after_measuring(allocation(*h100s, host("n2")), folder) == 0
    assert due_after_measuring(Cluster("gpu", "", "", {}), folder) == 0
    assert due_after_measuring(allocation(*h100s), folder) == 2
    assert due_after_measuring(PoolTarget(Pool(Reach.SSH, tuple(h100s))), folder) == 2


def test_results_of_an_ssh_host_count_only_while_it_is_named(folder):
    def due_on(*names):
        return due_after_measuring(PoolTarget(Pool(Reach.SSH, tuple(map(host, names)))), folder)

    assert [due_on("h1"), due_on("h2", "h1"), due_on("h2"), due_on("h1")] == [2, 0, 2, 0]


def test_each_partition_has_its_own_results_which_a_profile_for_it_shares(folder):
    def in_partition(name):
        return allocation(host("n1"), partition=name, is_default_partition=False)

    targets = [in_partition("a"), in_partition("b"), in_partition("a"), Cluster("gpu", "b", "", {})]
    assert [due_after_measuring(target, folder) for target in targets] == [2, 2, 0, 0]


@pytest.mark.parametrize("option", ["partition", "constraint", "nodelist"])
def test_a_submitted_job_plans_the_cells_that_its_options_name(folder, monkeypatch, option):
    defaults = CellDefaults("gpu", **{option: "n1"})
    [planned] = plan_of(Allocation(defaults), folder).cells
    assert getattr(planned.spec.settings, option) == "n1"
    monkeypatch.setenv(SUBMITTED_DEFAULTS, json.dumps(defaults))
    [in_job] = plan_of(allocation(host("n1", features=("n1",)), partition="n1"), folder).cells
    assert (in_job.id, in_job.skip_reason) == (planned.id, None)


def test_a_probe_is_stale_on_other_nodes_of_its_kind():
    spec = Spec("probe", ProbeSettings(probe="link", nodes=2, cluster=True), {}, {}, 1)
    run = Run(Status.OK, hosts=["n1", "n2"])
    assert not list(CurrentState({}, ["n1", "n2", "n3"])._in_hardware(run, spec))
    [change] = CurrentState({}, ["n1", "n3"])._in_hardware(run, spec)
    assert change.fields == {"name": "n2"}


@pytest.mark.parametrize("facts", [{"reach": Reach.SSH}, {"is_default_partition": False}])
def test_results_from_elsewhere_do_not_pass_for_those_of_the_default_partition(folder, facts):
    assert due_after_measuring(PoolTarget(replace(allocation(host("n1")).pool, **facts)), folder) == 2
    assert due_after_measuring(Cluster("gpu", "", "", {}), folder) == 2


def leases_of(count, machine="", head=""):
    names = [f"n{number}" for number in range(count)]
    return Leases(Pool(Reach.SSH, tuple(Host(name, machine=machine) for name in names), head=head)), names


def anywhere(names, nodes=1, **facts):
    return Request([], nodes, Choice((), frozenset(names)), **facts)


def on(*names, **facts):
    return Request([], len(names), Choice(names, frozenset()), **facts)


def granted(leases, waiting, most=1000):
    return [hosts for _, hosts in leases.grant(waiting, most)]


def test_a_wide_job_keeps_free_hosts_from_later_narrow_ones():
    leases, names = leases_of(3)
    assert granted(leases, [anywhere(names), anywhere(names)]) == [["n0"], ["n1"]]
    waiting = [anywhere(names, 3), anywhere(names), on("n2")]
    for busy in ("n0", "n1"):
        assert granted(leases, waiting) == []
        leases.release([busy])
    assert [sorted(hosts) for hosts in granted(leases, waiting)] == [names]


def test_a_job_that_waits_for_its_own_host_holds_up_no_other():
    leases, names = leases_of(3)
    assert granted(leases, [on("n0"), on("n0"), anywhere(names), anywhere(names)], most=2) == [["n0"], ["n1"]]


def test_hosts_that_are_one_machine_share_it_only_for_light_work():
    leases, _ = leases_of(4, machine="one")
    links = [on("n0", "n1", can_share_machine=True), on("n2", "n3", can_share_machine=True)]
    assert granted(leases, [on("n0"), on("n1"), *links]) == [["n0"]]
    leases.release(["n0"])
    assert granted(leases, [*links, on("n1")]) == [["n0", "n1"], ["n2", "n3"]]
    leases.release(["n0", "n1"])
    assert granted(leases, [on("n1"), links[0]]) == []


def test_a_lost_host_is_never_leased_again():
    leases, names = leases_of(2)
    granted(leases, [on("n0")])
    leases.lose("n0")
    leases.release(["n0"])
    assert granted(leases, [anywhere(names), anywhere(names)]) == [["n1"]]
    hopeless = [leases.lost_hosts_of(each) for each in (on("n0"), anywhere(names, 2), anywhere(names))]
    assert hopeless == [["n0"], ["n0"], []]


def test_the_head_of_a_large_pool_starts_nothing_beside_a_run_on_its_own_node():
    leases, names = leases_of(512, head="n0")
    everywhere = granted(leases, [anywhere(names) for _ in range(600)])
    assert sorted(name for (name,) in everywhere) == sorted(names[1:])
    leases.release(["n1"])
    assert granted(leases, [on("n0"), anywhere(names)]) == [["n0"]]
    assert granted(leases, [anywhere(names)]) == []
    leases.release(["n0"])
    assert granted(leases, [anywhere(names)]) == [["n1"]]


def test_an_allocation_has_the_gpus_and_features_that_slurm_lists():
    details = (
        "JobId=9 ArrayJobId=7 JobName=other\n   JobState=PENDING\n   NodeList=(null)\n\n"
        "JobId=7 ArrayJobId=7 JobName=mine\n   JobState=RUNNING Reason=None\n   Partition=big\n"
        "   ReqNodeList=(null) ExcNodeList=(null)\n   NodeList=n[08-10]\n"
        "     Nodes=n[08-09] CPU_IDs=0 Mem=5 GRES=gpu:a100:2(IDX:0,3)\n     Nodes=n10 CPU_IDs=0 Mem=5 GRES=\n"
    )
    listing = "n08 big gpu:a100:4(S:0-1) ib,nvme\nn08 main* gpu:a100:4 ib,nvme\nn10 big gpu:4 (null)\n"
    pool = with_node_facts(allocation_from(details, "7"), listing)
    assert [(each.name, each.gpu_types, each.gres_gpus) for each in pool.hosts] == [
        ("n08", ("a100",), 2),
        ("n09", ("a100",), 2),
        ("n10", (), 0),
    ]
    assert (pool.hosts[0].features, pool.hosts[2].has_gres_gpus) == (("ib", "nvme"), True)
    assert PoolTarget(pool).partition == "big"


@pytest.mark.parametrize(
    ("left", "limit", "is_over"),
    [
        ("1:01", "1-00:00:00", False),
        ("0:59", "2:00:00", True),
        ("0:59", "1:00", False),
        ("INVALID", "1:00", True),
        ("UNLIMITED", "UNLIMITED", False),
    ],
)
def test_a_pool_stops_in_time_for_the_report(folder, monkeypatch, left, limit, is_over):
    (folder / "squeue").write_text(f"#!/bin/sh\necho '7|RUNNING|None|{left}|{limit}'\n")
    (folder / "squeue").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    assert srun.job_state("7").end is None
    assert PoolMessage.ALLOCATION_TIME_LIMIT.matches(Ending("7").reason()) == is_over


def test_only_a_node_that_is_down_or_silent_is_suspected(folder, monkeypatch):
    (folder / "sinfo").write_text(
        "#!/bin/sh\nprintf '%s\\n' 'a mixed*' 'b allocated' 'c down' 'd draining'\n"
    )
    (folder / "sinfo").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    assert silent_nodes() == {"a", "c"}


def test_a_run_waits_for_the_locks_of_its_hosts_without_holding_any(folder, monkeypatch):
    monkeypatch.setenv(VARIABLE, "")
    monkeypatch.setattr(
        host_locks, "command_on", lambda _, name, command: ["env", f"{VARIABLE}={folder / name}", *command]
    )
    monkeypatch.setenv(LEASE, Lease("ssh", ["a", "b"], lock_hosts=["a", "b"]).as_variable()[LEASE])
    (cell,) = plan_of(Cluster("cpu", "", "", {}), folder).cells

    def is_free(name):
        with (folder / name).open() as file, suppress(BlockingIOError):
            return not fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)

    with (folder / "b").open("w") as others:
        fcntl.flock(others, fcntl.LOCK_EX)
        seen = []
        monkeypatch.setattr(
            host_locks, "to_log_and_terminal", lambda text: seen.extend([text, is_free("a"), others.close()])
        )
        with host_locks.locks_of_run(cell.spec, StopRequest()):
            assert not (is_free("a") or is_free("b"))
    assert seen[:2] == ["Another workflow is timing a run on b; waiting for it", True]
    assert is_free("a")
    assert is_free("b")


@pytest.mark.parametrize(
    ("threads", "shares"), [(2, [[0, 1, 4, 5], [2, 3, 6, 7]]), (3, [[*range(8)], [*range(8)]])]
)
def test_nodes_that_are_one_machine_divide_its_cores_if_they_suffice(monkeypatch, threads, shares):
    monkeypatch.setattr(placement, "physical_cores", lambda _: [[0, 4], [1, 5], [2, 6], [3, 7]])
    settings = ProbeSettings(probe="link", device="cpu", nodes=2, workers=2, threads=threads)
    assert [placement.own_share(settings, [*range(8)], node, 2) for node in range(2)] == shares
