"""The decisions of `trainmark accept`, on simulated fleets."""

import math
import random
import statistics
from collections import Counter
from dataclasses import replace

import pytest

from benchmarks.simulated_fleet import SHARED_MACHINE, SPEEDS, Fleet, hosts_named
from trainmark.analysis.nodes.decision import decide
from trainmark.messages.nodes import NodeMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.nodes import Host, Kind, Verdict, Work

BROKEN = Diagnostic("broken", "it broke", "Fix it")


def quiet(hosts, speeds=None, **more):
    return Fleet(hosts_named(hosts) if isinstance(hosts, int) else hosts, 0, speeds or {}, 0.005, **more)


def row(result, host, probe):
    [found] = [each for each in result.rows if (each.host, each.probe) == (host, probe)]
    return found


def faults(result):
    return {(each.host, each.probe) for each in result.rows if each.verdict is not Verdict.OK}


def on(*hosts, work=None, rounds=range(99), **changes):
    """Change the readings in which all these hosts took part."""

    def tamper(reading):
        trial = reading.trial
        is_hit = set(hosts) <= set(trial.hosts) and work in (None, trial.work) and trial.round in rounds
        return replace(reading, **changes) if is_hit else reading

    return tamper


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 7, 33])
def test_a_healthy_fleet_passes_in_one_round_with_a_row_for_each_host_and_probe(count):
    result = quiet(count).accept()
    probes = [*SPEEDS, "training", "bits", *["link"] * (count > 1)]
    assert [(each.host, each.probe) for each in result.rows] == [
        (host.name, probe) for host in hosts_named(count) for probe in probes
    ]
    assert (result.exit_status, result.rounds, result.costs) == (0, 1, ())


@pytest.mark.parametrize("probe", ["matmul", "training", "link"])
@pytest.mark.parametrize(
    ("count", "slow"),
    [(3, [1]), (3, [3]), (4, [2]), (4, [1, 2]), (4, [1, 3]), (4, [1, 4]), (5, [5]), (7, [2, 3, 7])],
)
def test_the_slow_hosts_of_a_small_fleet_are_named(probe, count, slow):
    result = quiet(count, {(probe, f"h{n}"): 0.85 for n in slow}).accept()
    assert faults(result) == {(f"h{n}", probe) for n in slow}
    assert (result.exit_status, result.bad_links) == (1, [])
    found = row(result, f"h{slow[0]}", probe)
    assert NodeMessage.SLOWER_THAN_PEERS.matches(found.reason)
    assert (found.value, found.median) == pytest.approx((0.85, 1), abs=0.02)
    assert found.ratio_interval[0] < found.value / found.median < found.ratio_interval[1] < 0.95


def test_two_hosts_show_a_slow_processor_but_have_no_second_link_to_compare():
    result = quiet(2, {("matmul", "h1"): 0.8, ("link", "h2"): 0.5}).accept()
    assert faults(result) == {("h1", "matmul")}
    assert NodeMessage.NO_PEER_TO_COMPARE.matches(row(result, "h2", "link").reason)
    assert NodeMessage.COST_NEEDS_GOOD_HOSTS.matches(result.costs[0].reason)


@pytest.mark.parametrize("probe", ["memory", "link"])
@pytest.mark.parametrize(
    "slow",
    [range(1, 33), range(1, 65, 2), random.Random(0).sample(range(1, 65), 32)],
    ids=["block", "odd", "any"],
)
def test_half_a_fleet_can_be_slow_and_the_cost_is_measured_for_three(probe, slow):
    fleet = Fleet(hosts_named(64), speeds={(probe, f"h{n}"): 0.85 for n in slow})
    result = fleet.accept()
    assert faults(result) == {(f"h{n}", probe) for n in slow}
    assert result.rounds <= 8
    assert Counter(cost.loss is None for cost in result.costs) == {False: 3, True: 29}
    assert sum(reading.trial.work is Work.COST for reading in fleet.readings) == 16


@pytest.mark.parametrize("count", [3, 4, 20])
def test_one_fast_host_neither_fails_the_others_nor_hides_a_slow_one(count):
    fast = {(probe, "h2"): 1.3 for probe in (*SPEEDS, "training")}
    assert quiet(count, fast).accept().exit_status == 0
    assert faults(quiet(count, fast | {("read", "h3"): 0.85}).accept()) == {("h3", "read")}


def test_a_shortfall_within_the_allowed_passes():
    assert quiet(8, {("matmul", "h2"): 0.957, ("link", "h5"): 0.957}).accept().exit_status == 0


@pytest.mark.parametrize("work", [Work.PROBES, Work.LINK])
def test_a_host_that_was_slow_only_in_the_survey_passes_with_its_fresh_figure(work):
    probe = "link" if work is Work.LINK else "matmul"
    values = dict.fromkeys([probe] if work is Work.LINK else SPEEDS, 0.5)
    result = quiet(6, tamper=on("h3", work=work, rounds=[1], values=values)).accept()
    assert result.exit_status == 0
    assert row(result, "h3", probe).value == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(("later", "speed", "bad"), [(3, 0.8, ["h2"]), (0.5, 1, [])])
def test_a_suspect_is_compared_with_peers_that_ran_in_the_same_round(later, speed, bad):
    def tamper(reading):
        factor = later if reading.trial.round > 1 else 0.8 if reading.trial.hosts == ("h2",) else 1
        return replace(
            reading, values={k: v * factor if k == "write" else v for k, v in reading.values.items()}
        )

    result = quiet(6, {("write", "h2"): speed}, tamper=tamper).accept()
    assert result.bad_hosts == bad
    assert row(result, "h2", "write").median == pytest.approx(later, rel=0.02)


@pytest.mark.parametrize("count", [4, 6, 32])
def test_each_value_is_from_the_same_rounds_as_its_median(count):
    def ten_times_faster_later(reading):
        factor = 10 if reading.trial.round > 1 else 1
        return replace(reading, values={name: value * factor for name, value in reading.values.items()})

    speeds = {("link", "h3"): 0.8, ("matmul", "h3"): 0.8}
    result = quiet(count, speeds, tamper=ten_times_faster_later).accept()
    for each in (*result.rows, *result.links):
        if each.value:
            true = speeds.get((each.probe, "h3"), 1) if "h3" in each.hosts else 1
            assert each.value / each.median == pytest.approx(true, abs=0.03), each


def test_one_lucky_link_is_not_the_median_of_the_others():
    result = quiet(3, tamper=on("h2", "h3", rounds=[1], values={"link": 1.6})).accept()
    assert result.exit_status == 0
    for each in result.links:
        assert each.median == pytest.approx(1, abs=0.02)
    assert row(result, "h2", "link").value == pytest.approx(row(result, "h2", "link").median, rel=0.02)


@pytest.mark.parametrize("noisy", ["training", "allreduce", "link"])
def test_the_note_on_noise_has_the_scatter_of_its_own_probe(noisy):
    results = [Fleet(hosts_named(4), seed, noise=0.005, noises={noisy: 0.3}).accept() for seed in range(20)]
    notes = [each for r in results for each in r.rows if NodeMessage.HIDDEN_BY_NOISE.matches(each.reason)]
    assert {each.probe for each in notes} == {noisy}
    assert all(each.reason for result in results for each in result.rows if each.probe == noisy)
    assert statistics.median(each.reason.fields["noise"] for each in notes) == pytest.approx(0.3, abs=0.08)


@pytest.mark.parametrize("probe", ["training", "write", "link"])
def test_a_slow_host_that_passes_is_seldom_slower_than_its_row_allows(probe):
    fleets = (Fleet(hosts_named(4), seed, {(probe, "h3"): 0.8}, noises={probe: 0.1}) for seed in range(30))
    rows = [row(fleet.accept(), "h3", probe) for fleet in fleets]
    notes = [each.reason.fields if each.reason else {} for each in rows if each.verdict is Verdict.OK]
    assert notes
    assert sum(note.get("hidden", note.get("high", 0.1)) < 0.2 for note in notes) <= 3


@pytest.mark.parametrize("count", [1, 4, 40])
def test_a_fleet_that_is_slow_throughout_fails_by_its_cards_floor(count):
    hosts = [replace(host, floors={"matmul": 1.5, "memory": 0.5}) for host in hosts_named(count)]
    result = quiet(hosts).accept()
    assert faults(result) == {(host.name, "matmul") for host in hosts}
    assert NodeMessage.FAR_BELOW_ITS_CARD.matches(row(result, "h1", "matmul").reason)


@pytest.mark.parametrize("count", [4, 6, 32])
@pytest.mark.parametrize("is_dead", [False, True])
def test_a_bad_link_between_two_good_hosts_names_neither(count, is_dead):
    more = {"tamper": on("h3", "h4", failure=BROKEN)} if is_dead else {}
    result = quiet(count, {("link", "h3", "h4"): 0.7}, **more).accept()
    assert (result.bad_hosts, [link.hosts for link in result.bad_links]) == ([], [("h3", "h4")])
    assert result.exit_status == 1
    assert row(result, "h3", "link").reason == NodeMessage.ONE_LINK_IS_BAD(hosts=["h4"])
    assert result.costs[0].loss == (None if is_dead else pytest.approx(0.3, abs=0.02))


@pytest.mark.parametrize("count", [4, 5, 32])
def test_a_host_with_two_bad_links_passes_by_its_others(count):
    result = quiet(count, {("link", "h1", "h2"): 0.5, ("link", "h2", "h3"): 0.7}).accept()
    assert faults(result) == set()
    assert row(result, "h2", "link").value == pytest.approx(1, abs=0.02)
    assert {link.hosts: round(link.value, 1) for link in result.bad_links} == {
        ("h1", "h2"): 0.5,
        ("h2", "h3"): 0.7,
    }


def test_a_suspect_that_was_cleared_is_not_judged_by_the_retests_of_its_bad_link():
    unlucky = on("h2", "h4", rounds=[1], values={"link": 0.9})
    result = quiet(32, {("link", "h3"): 0.8, ("link", "h1", "h2"): 0.5}, tamper=unlucky).accept()
    assert faults(result) == {("h3", "link")}
    assert [link.hosts for link in result.bad_links] == [("h1", "h2")]


def test_a_link_is_not_named_for_the_shortfall_of_an_end_that_barely_passed():
    speeds = {("link", "h3"): 0.955, ("link", "h3", "h4"): 0.925}
    first_link = on("h3", "h4", rounds=[1], values={"link": 0.85})
    result = quiet(32, speeds, tamper=first_link).accept()
    assert NodeMessage.SHORTFALL_NOT_CONFIRMED.matches(row(result, "h3", "link").reason)
    assert result.exit_status == 0
    assert [link.hosts for link in quiet(32, speeds | {("link", "h3", "h4"): 0.8}).accept().bad_links] == [
        ("h3", "h4")
    ]


def test_the_map_blames_the_links_of_a_bad_host_on_it_and_the_cost_is_its_loss():
    result = quiet(4, {("link", "h3"): 0.8}).accept()
    assert len(result.links) == 6
    for link in result.links:
        assert link.value == pytest.approx(0.8 if "h3" in link.hosts else 1, abs=0.02)
        assert (link.verdict is Verdict.BAD) == ("h3" in link.hosts)
    [cost] = result.costs
    assert (cost.hosts, cost.loss) == (("h3",), pytest.approx(0.2, abs=0.02))
    assert 0.1 < cost.interval[0] < cost.loss < cost.interval[1] < 0.3


def test_a_cost_whose_runs_fail_is_absent_with_their_cause():
    result = quiet(4, {("link", "h3"): 0.8}, tamper=on("h3", work=Work.COST, failure=BROKEN)).accept()
    assert [(cost.loss, cost.reason.fields["cause"]) for cost in result.costs] == [(None, "it broke")]


def test_no_host_is_in_more_than_a_few_links_of_a_repeat():
    fleet = quiet(101, {("link", f"h{n}"): 0.8 for n in range(1, 101, 5)})
    fleet.accept()
    trials = [reading.trial for reading in fleet.readings if reading.trial.work is Work.LINK]
    uses = Counter((trial.round, trial.repeat, host) for trial in trials for host in trial.hosts)
    assert {host for number, _, host in uses if number == 1} == {host.name for host in fleet.hosts}
    assert max(uses.values()) == 3


def test_kinds_are_judged_apart_and_a_host_of_its_own_kind_has_its_link_tried():
    kinds = [Kind("new")] * 4 + [Kind("old")] * 4 + [Kind("other")]
    hosts = [Host(f"h{n}", kind) for n, kind in enumerate(kinds, 1)]
    speeds = {(probe, f"h{n}"): 0.5 for probe in ("matmul", "link") for n in range(5, 10)}

    def own_bits(reading):
        return replace(reading, bits=kinds[int(reading.trial.hosts[0][1:]) - 1].processor)

    result = quiet(hosts, speeds | {("matmul", "h6"): 0.4}, tamper=own_bits).accept()
    assert faults(result) == {("h6", "matmul")}
    assert all(
        NodeMessage.NO_PEER_TO_COMPARE.matches(row(result, "h9", p).reason)
        for p in ("matmul", "link", "bits")
    )


@pytest.mark.parametrize(
    ("versions", "unjudged"),
    [
        ("112", {("h3", probe) for probe in (*SPEEDS, "training", "bits", "link")}),
        ("11122", {("h4", "link"), ("h5", "link")}),
        ("111222", set()),
    ],
)
def test_a_host_does_not_pass_because_its_libraries_leave_it_without_peers(versions, unjudged):
    hosts = [Host(f"h{n}", Kind(libraries=f"libc 2, torch {each}")) for n, each in enumerate(versions, 1)]
    result = quiet(hosts).accept()
    assert (faults(result), result.bad_hosts, result.exit_status) == (unjudged, [], 2 if unjudged else 0)
    assert all("it has torch 2 where" in row(result, *each).reason.cause for each in unjudged)


@pytest.mark.parametrize(
    ("gpus", "bad"),
    [
        ([8, 7], ["h2"]),
        ([8, 7, 7], ["h2", "h3"]),
        ([8, 8, 0], ["h3"]),
        ([8, 8, 4], ["h3"]),
        ([8, 8, 0, 0, 0], []),
    ],
)
def test_a_host_that_lacks_gpus_is_no_kind_of_its_own(gpus, bad):
    hosts = [Host(f"h{n}", Kind("cpu", "A100" * bool(each), each)) for n, each in enumerate(gpus, 1)]
    assert faults(quiet(hosts).accept()) == {(name, "gpus") for name in bad}


def test_a_host_that_is_down_leaves_the_others_judged():
    hosts = hosts_named(4)
    hosts[0] = replace(hosts[0], unreachable=BROKEN)
    result = quiet(hosts, {("link", "h3"): 0.8}).accept()
    assert faults(result) == {("h1", "reachable"), ("h3", "link")}
    assert row(result, "h1", "reachable").reason == BROKEN


@pytest.mark.parametrize("runs", [1, 7, 12, 15, 16])
def test_a_host_may_go_down_at_any_time(runs):
    fleet = quiet(5, {("link", "h3"): 0.8})
    while len(fleet.readings) < runs:
        fleet.readings.append(fleet.run(decide(fleet.hosts, fleet.readings).trials[0]))
    fleet.hosts[0] = replace(fleet.hosts[0], unreachable=BROKEN)
    assert faults(fleet.accept()) == {("h1", "reachable"), ("h3", "link")}


@pytest.mark.parametrize("count", [3, 4, 20])
@pytest.mark.parametrize("work", [Work.PROBES, Work.TRAINING, Work.LINK])
def test_a_host_whose_runs_keep_failing_is_named_and_not_its_partners(count, work):
    result = quiet(count, tamper=on("h1", work=work, failure=BROKEN, values={}, bits=None)).accept()
    assert (result.bad_hosts, result.bad_links) == (["h1"], [])
    assert {host for host, _ in faults(result)} == {"h1"}
    reason = row(result, "h1", "matmul" if work is Work.PROBES else work).reason
    assert (reason.code, reason.remedy) == (NodeMessage.PROBE_KEEPS_FAILING.code, "Fix it")


@pytest.mark.parametrize("hosts", [("h2",), ()])
def test_runs_that_fail_once_are_run_again(hosts):
    result = quiet(4, tamper=on(*hosts, rounds=[1], failure=BROKEN, values={}, bits=None)).accept()
    assert result.exit_status == 0
    assert row(result, "h2", "matmul").value == pytest.approx(1, abs=0.02)
    assert NodeMessage.PROBE_FAILED_AT_TIMES.matches(row(result, "h2", "matmul").reason)


@pytest.mark.parametrize(
    ("count", "tamper"),
    [
        (4, on(failure=BROKEN, values={}, bits=None)),
        (4, on("h2", failure=BROKEN, values={}, bits=None, is_blameless=True)),
        (2, on("h2", work=Work.LINK, failure=BROKEN)),
    ],
    ids=["everywhere", "disturbed", "the only link"],
)
def test_failures_that_show_no_culprit_could_not_be_judged(count, tamper):
    result = quiet(count, tamper=tamper).accept()
    assert (result.exit_status, result.bad_hosts) == (2, [])
    assert row(result, "h2", "link").reason == NodeMessage.PROBE_NOT_MEASURED(
        cause="it broke", advice="Fix it"
    )


@pytest.mark.parametrize("value", [0, math.nan, math.inf])
def test_a_value_that_is_no_speed_never_passes(value):
    result = quiet(4, tamper=on("h2", work=Work.TRAINING, values={"training": value})).accept()
    assert faults(result) == {("h2", "training")}


def bits_in_turn(**digests):
    turns = {host: iter(each) for host, each in digests.items()}

    def tamper(reading):
        own = turns.get(reading.trial.hosts[0]) if reading.bits else None
        return replace(reading, bits=next(own, "right")) if own else reading

    return tamper


@pytest.mark.parametrize(
    ("count", "digests", "verdicts"),
    [
        (3, {"h1": "xxxxx"}, {"h1": "bad"}),
        (3, {"h3": "xy"}, {"h3": "bad"}),
        (4, {"h2": "xx", "h3": "yy"}, {"h2": "bad", "h3": "bad"}),
        (4, {"h2": ["x", "right", "right", "y"]}, {"h2": "bad"}),
        (4, {"h2": "x"}, {"h2": "unknown"}),
        (4, {"h3": "xxxxx", "h4": "xxxxx"}, dict.fromkeys(["h1", "h2", "h3", "h4"], "unknown")),
        (2, {"h2": "xxxxx"}, {"h1": "unknown", "h2": "unknown"}),
        (2, {"h2": "xyz"}, {"h2": "bad"}),
        (2, {"h1": "xyz"}, {"h1": "bad"}),
        (2, {"h1": "abcde", "h2": "vwxyz"}, {"h1": "unknown", "h2": "unknown"}),
        (1, {"h1": "xyz"}, {"h1": "unknown"}),
    ],
)
def test_wrong_bits_are_told_by_the_majority_or_by_differing_from_oneself(count, digests, verdicts):
    result = quiet(count, tamper=bits_in_turn(**digests)).accept()
    assert {host: row(result, host, probe).verdict for host, probe in faults(result)} == verdicts
    assert {probe for _, probe in faults(result)} == {"bits"}


@pytest.mark.parametrize(
    ("probe", "rounds", "verdict"),
    [
        ("health", [1, 2], "bad"),
        ("health", [1], "ok"),
        ("storage", [1, 3], "bad"),
        ("storage", [1], "unknown"),
    ],
)
def test_a_fault_names_its_host_once_it_has_come_again(probe, rounds, verdict):
    hosts = [replace(host, kind=Kind("cpu", "A100", 8)) for host in hosts_named(3)]
    result = quiet(hosts, tamper=on("h2", work=Work.PROBES, rounds=rounds, faults={probe: [BROKEN]})).accept()
    assert row(result, "h2", probe).verdict == verdict
    assert "it broke" in row(result, "h2", probe).reason.cause
    assert row(result, "h1", "health").verdict is Verdict.OK


def test_wrong_messages_name_the_host_that_all_of_them_share():
    result = quiet(4, tamper=on("h2", work=Work.LINK, faults={"link": [BROKEN]})).accept()
    assert faults(result) == {("h2", "link")}


def test_an_interrupted_acceptance_passes_nothing_and_resumes_with_the_same_trials():
    fleet = quiet(4, {("link", "h3"): 0.8, ("memory", "h1"): 0.8})
    whole = fleet.accept()
    for done, reading in enumerate(fleet.readings):
        result = decide(fleet.hosts, random.Random(done).sample(fleet.readings[:done], done))
        assert result.trials[0] == reading.trial
        assert result.exit_status != 0
        assert {"h1", "h3"} <= {host for host, _ in faults(result)}
        if reading.trial.round == 2:
            assert {(each.host, each.probe) for each in result.suspects} == {("h1", "memory"), ("h3", "link")}
    assert decide(fleet.hosts, fleet.readings[::-1]) == whole


def test_a_large_shortfall_that_stays_unsure_does_not_pass():
    turns = iter([0.3, *[0.3, 1.6] * 9])

    def erratic(reading):
        is_hit = reading.trial.hosts == ("h2",) and reading.trial.work is Work.TRAINING
        return replace(reading, values={"training": next(turns)}) if is_hit else reading

    result = quiet(32, tamper=erratic).accept()
    assert result.exit_status == 2
    assert NodeMessage.TOO_NOISY_TO_JUDGE.matches(row(result, "h2", "training").reason)


def test_four_noisy_hosts_name_the_slow_link_in_few_runs_and_no_healthy_host():
    slow = [Fleet(hosts_named(4), seed, {("link", "h3"): 0.8}, **SHARED_MACHINE) for seed in range(30)]
    assert sum(fleet.accept().bad_hosts == ["h3"] for fleet in slow) >= 28
    assert sorted(len(fleet.readings) for fleet in slow)[15] <= 28
    healthy = [Fleet(hosts_named(4), seed, **SHARED_MACHINE).accept() for seed in range(30)]
    assert sum(result.exit_status == 0 for result in healthy) >= 28
    notes = [row(result, "h1", "write").reason for result in healthy]
    assert sum(map(NodeMessage.HIDDEN_BY_NOISE.matches, notes)) >= 20


def test_a_large_fleet_names_what_is_a_tenth_slow_and_nothing_else_in_eight_rounds():
    speeds = dict.fromkeys([("matmul", "h100"), ("link", "h500"), ("link", "h901", "h902")], 0.9)
    result = Fleet(hosts_named(1024), speeds=speeds).accept()
    assert faults(result) == {("h100", "matmul"), ("h500", "link")}
    assert [link.hosts for link in result.bad_links] == [("h901", "h902")]
    assert result.rounds <= 8


def unruly_fleet(seed):
    """Any mix of kinds, speeds, noise, failures, missing values, faults and wrong bits."""
    chance = random.Random(seed)
    kinds = [Kind("a"), Kind("b"), Kind("a", "A100", 8), Kind("a", "A100", 7)][: chance.randint(1, 4)]
    floors = chance.choice([{}, {"matmul": 0.95}])
    hosts = [Host(f"h{n}", chance.choice(kinds), floors) for n in range(chance.randint(1, 9))]
    speeds = {
        (chance.choice(["matmul", "training", "link"]), h.name): chance.uniform(0.6, 1.3) for h in hosts
    }
    changes = [{"failure": BROKEN}, {"failure": BROKEN, "is_blameless": True}, {"values": {}, "bits": None}]
    changes += [{"bits": "wrong"}, {"faults": {"storage": [BROKEN]}}]
    often = chance.choice([0, 0.05, 0.3, 0.8])

    def tamper(reading):
        return replace(reading, **chance.choice(changes)) if chance.random() < often else reading

    return Fleet(hosts, seed, speeds, chance.choice([0, 0.02, 0.3]), hiccups=0.1, tamper=tamper)


def test_any_fleet_ends_in_eight_rounds_with_each_verdict_explained():
    for fleet in map(unruly_fleet, range(40)):
        result = fleet.accept()
        assert result.rounds <= 8
        assert len({reading.trial[:4] for reading in fleet.readings}) == len(fleet.readings)
        assert {each.host for each in result.rows} == {host.name for host in fleet.hosts}
        assert len({(each.host, each.probe) for each in result.rows}) == len(result.rows)
        for each in (*result.rows, *result.links):
            assert each.reason or each.verdict is Verdict.OK
            assert not NodeMessage.ACCEPTANCE_UNFINISHED.matches(each.reason)
        assert len(result.costs) == len(result.bad_hosts) + len(result.bad_links)
        assert all((cost.loss is None) != (cost.reason is None) for cost in result.costs)
