"""`trainmark accept` from end to end: on four hosts with a real sshd, and on a thousand made-up ones."""

import contextlib
import csv
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from benchmarks.made_up_pool import MadeUpPool, made_up_host
from benchmarks.measure import HERE, TRAINMARK, Figure
from trainmark.analysis.stats.estimate import Estimate
from trainmark.schema.files import NODES_CSV
from trainmark.workflow.accept.session import Request, accept_nodes
from trainmark.workflow.accept.site import read_site

_SOUND, _MANY = 400, 1024


class _Outcome(NamedTuple):
    named: set[str]
    exit_status: int
    seconds: float


def slow_host(rounds: int, rate: int = 320) -> Iterator[Figure]:
    """Each host in turn sends `rate` Mbit/s, and the others 400."""
    slow = [f"h{1 + number % 4}" for number in range(rounds)]
    outcomes = [_trial({name: rate}) for name in slow]
    found = [each.named == {name} for each, name in zip(outcomes, slow, strict=True)]
    name = f"of 4 ssh hosts at {_SOUND} Mbit/s, the one at {rate} alone is named"
    yield Figure(name, Estimate(100 * statistics.fmean(found)), "%", least=90)
    yield from _durations(outcomes)


def sound_hosts(rounds: int) -> Iterator[Figure]:
    outcomes = [_trial({}) for _ in range(rounds)]
    alarms = 100 * statistics.fmean(bool(each.named) for each in outcomes)
    yield Figure("of 4 sound ssh hosts, any is named", Estimate(alarms), "%", most=10)
    yield Figure(
        "all pass", Estimate(100 * statistics.fmean(each.exit_status == 0 for each in outcomes)), "%"
    )
    yield from _durations(outcomes)


def many_hosts(rounds: int) -> Iterator[Figure]:
    """The runs take no time, so this is what planning, extraction, the decision and the report cost."""
    hosts, seconds, found = [made_up_host(f"h{number}") for number in range(_MANY)], [], []
    for number in range(rounds):
        pool = MadeUpPool(hosts, noise=0.02, speeds={(slow := hosts[100 + number].name): 0.9}, seed=number)
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), pool.in_place_of_hosts():
            started = time.perf_counter()
            accept_nodes(Request(read_site(None), "trainmark accept"))
            seconds.append(time.perf_counter() - started)
            found.append(_bad_hosts(Path()) == {slow})
    name = f"of {_MANY:,} made-up hosts, the one that is 10% slow alone is named"
    yield Figure(name, Estimate(100 * statistics.fmean(found)), "%", least=95)
    yield Figure("their acceptance, without its runs", Estimate(statistics.median(seconds)), "s")


def _durations(outcomes: list[_Outcome]) -> Iterator[Figure]:
    minutes = [each.seconds / 60 for each in outcomes]
    yield Figure("the median trial", Estimate(statistics.median(minutes)), "min")
    yield Figure("the longest trial", Estimate(max(minutes)), "min", most=5)


def _trial(rates: Mapping[str, int]) -> _Outcome:
    sys.path.insert(0, str(HERE.parent / "tests"))
    ssh = import_module("ssh")
    if not ssh.is_available():
        sys.exit(f"This benchmark needs {ssh.NEEDS}.")
    folder = Path(tempfile.mkdtemp(dir=".")).absolute()
    with ssh.Hosts(folder / "hosts", 4) as hosts:
        for name in hosts.names:
            hosts.limit(name, f"{rates.get(name, _SOUND)}mbit")
        command = [*hosts.prefix, TRAINMARK, "accept", "--hosts", ",".join(hosts.names)]
        started = time.perf_counter()
        ended = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        seconds = time.perf_counter() - started
    if not (folder / NODES_CSV).exists():
        sys.exit(f"trainmark accept failed:\n{ended.stderr[-2000:]}")
    outcome = _Outcome(_bad_hosts(folder), ended.returncode, seconds)
    slow, named = ",".join(rates) or "none", ",".join(sorted(outcome.named)) or "none"
    print(f"  slow: {slow}; named: {named}; exit status {ended.returncode}; {seconds:.0f} s", flush=True)
    if outcome.named != set(rates) or ended.returncode != bool(rates):
        print(ended.stderr, ended.stdout, flush=True)
    return outcome


def _bad_hosts(folder: Path) -> set[str]:
    with (folder / NODES_CSV).open(newline="") as file:
        return {row["host"] for row in csv.DictReader(file) if row["verdict"] == "bad"}
