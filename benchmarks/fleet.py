"""How often `trainmark accept` is right, on simulated fleets that answer the trials of the real decision."""

import math
import time
from collections.abc import Iterable, Iterator
from typing import Any

from scipy.stats import binomtest

from benchmarks.measure import Figure
from benchmarks.simulated_fleet import SHARED_MACHINE, Fleet, hosts_named
from trainmark.analysis.nodes.decision import decide
from trainmark.analysis.stats.estimate import Estimate
from trainmark.schema.nodes import Acceptance

_NODES = 1024
# Each trial of the large fleet has one fault of each sort.
_FAULTS = {
    "node": ("matmul", "h100"),
    "node's link": ("link", "h500"),
    "link between two good nodes": ("link", "h901", "h902"),
}


def large_fleet(rounds: int) -> Iterator[Figure]:
    hosts = hosts_named(_NODES)
    healthy = [Fleet(hosts, seed).accept() for seed in range(rounds)]
    passed = _percent(each.exit_status == 0 for each in healthy)
    yield Figure(f"{_NODES:,} healthy nodes with 2% noise pass", passed, "%", least=95)
    results = list(healthy)
    for slow in (10, 7, 6, 5):
        speeds = dict.fromkeys(_FAULTS.values(), 1 - slow / 100)
        found = [Fleet(hosts, slow * rounds + seed, speeds).accept() for seed in range(rounds)]
        for name, (_, *where) in _FAULTS.items():
            share = _percent(tuple(where) in _named(each) for each in found)
            yield Figure(
                f"a {name} that is {slow}% slow is named", share, "%", least=95 if slow == 10 else -math.inf
            )
        results += found
    planted = {fault[1:] for fault in _FAULTS.values()}
    others = _percent(bool(_named(each) - planted) for each in results)
    yield Figure("anything else is named", others, "%", most=5)
    yield Figure("the most rounds", Estimate(max(each.rounds for each in results)), "", most=8)
    fleet = Fleet(hosts, speeds=dict.fromkeys(_FAULTS.values(), 0.9))
    fleet.accept()
    start = time.process_time()
    decide(hosts, fleet.readings)
    yield Figure("one decision takes", Estimate(time.process_time() - start), "s", most=1)


def small_fleet(rounds: int) -> Iterator[Figure]:
    """Four hosts that share a machine, so that all but their limited links are very noisy."""
    unlimited = {"noises": SHARED_MACHINE["noises"] | {"link": 0.2}}
    cases: dict[str, tuple[dict[str, Any], list[str]]] = {
        "one link is 20% slow, and that host alone is named": ({"speeds": {("link", "h3"): 0.8}}, ["h3"]),
        "one host computes at half speed, and alone is named": ({"speeds": {("matmul", "h3"): 0.5}}, ["h3"]),
        "a healthy fleet passes": ({}, []),
        "a healthy fleet passes, with links that scatter by 20%": (unlimited, []),
    }
    for name, (case, bad) in cases.items():
        fleets = [Fleet(hosts_named(4), seed, **SHARED_MACHINE | case) for seed in range(rounds)]
        results = map(Fleet.accept, fleets)
        right = _percent(each.bad_hosts == bad and each.exit_status == len(bad) for each in results)
        yield Figure(
            f"4 hosts on one machine: {name}", right, "%", least=90 if "half" not in name else -math.inf
        )
        runs = sorted(len(fleet.readings) for fleet in fleets)
        yield Figure("  its runs, in the median", Estimate(runs[rounds // 2]), "")
        yield Figure("  its runs, in 9 of 10 trials at most", Estimate(runs[rounds * 9 // 10]), "")


def _named(result: Acceptance) -> set[tuple[str, ...]]:
    return {(host,) for host in result.bad_hosts} | {link.hosts for link in result.bad_links}


def _percent(outcomes: Iterable[bool]) -> Estimate:
    counted = list(outcomes)
    test = binomtest(sum(counted), len(counted))
    return Estimate(test.statistic, *test.proportion_ci()).times(100)
