"""The acceptance of a fleet: its hosts, the trials that they run, and what is concluded from those."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from trainmark.schema.diagnostic import Diagnostic

NODES_COLUMNS = ["host", "verdict", "probe", "value", "median", "reason"]
# The checks that the decision knows by name. Any other name is a speed that a node's probes have measured.
REACHABLE, GPUS, BITS, HEALTH = "reachable", "gpus", "bits", "health"
# The round that measures every host. No host is named for its speed without the runs of later rounds.
SURVEY_ROUND = 1


class Kind(NamedTuple):
    """Hosts of the same kind are each other's peers."""

    processor: str = ""
    gpu: str = ""
    gpus: int = 0
    libraries: str = ""


@dataclass(frozen=True)
class Host:
    name: str
    kind: Kind = field(default_factory=Kind)
    # For each probe that has one, the value below which the host is far from its card's expected figure.
    floors: Mapping[str, float] = field(default_factory=dict, hash=False)
    # Why it cannot be reached, whether from the start or since some trial.
    unreachable: Diagnostic | None = None


class Work(StrEnum):
    """What a trial runs. All but the first give one value, whose name is that of the work."""

    # The probes of one host.
    PROBES = "probes"
    # A short training run on one host.
    TRAINING = "training"
    # Large messages between two hosts.
    LINK = "link"
    # DDP training on two hosts, which tells what a fault costs.
    COST = "cost"


class Trial(NamedTuple):
    """One run. No two trials of an acceptance are equal."""

    # From 1.
    round: int
    work: Work
    # One host, or a pair in the fleet's order.
    hosts: tuple[str, ...]
    # From 1 in each round, among the trials with the same work and hosts.
    repeat: int = 1
    # For `Work.PROBES`, the names of the speeds that are needed. None stands for all probes.
    probes: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Reading:
    """A trial that has ended. One that was interrupted has no reading."""

    trial: Trial
    # Speeds by their names. Higher is better.
    values: Mapping[str, float] = field(default_factory=dict, hash=False)
    # The digest of the seeded work's result.
    bits: str | None = None
    # For each probe, what is wrong whatever the peers do. Healthy GPUs have nothing under `HEALTH`.
    faults: Mapping[str, Sequence[Diagnostic]] = field(default_factory=dict, hash=False)
    failure: Diagnostic | None = None
    # Whether the failure says nothing against the hosts, as when another program disturbed the run.
    is_blameless: bool = False


class Verdict(StrEnum):
    OK = "ok"
    BAD = "bad"
    # It could not be judged.
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Finding:
    """The verdict on one probe of a host, or on the link between two hosts."""

    hosts: tuple[str, ...]
    probe: str
    verdict: Verdict
    # Both come from the same rounds: the survey, or a suspect's fresh runs and those of the peers beside it.
    value: float | None = None
    median: float | None = None
    # The 95% interval of the value over the median. Only a suspect has one.
    ratio_interval: tuple[float, float] | None = None
    # Any verdict but `OK` has one. With `OK` it is a note, such as how much the noise could hide.
    reason: Diagnostic | None = None

    @property
    def host(self) -> str:
        return self.hosts[0]


@dataclass(frozen=True)
class Cost:
    """What a bad host, or a bad link, takes from the throughput of DDP training on two nodes."""

    hosts: tuple[str, ...]
    # The share of the throughput that is lost, with its 95% interval.
    loss: float | None = None
    interval: tuple[float, float] | None = None
    # The throughputs with the fault, and on two good hosts.
    value: float | None = None
    reference: float | None = None
    # Why there is no figure.
    reason: Diagnostic | None = None


@dataclass(frozen=True)
class Acceptance:
    """All that follows from the readings so far."""

    # What is still to run in this round, in order. The acceptance has ended when there is none.
    trials: tuple[Trial, ...] = ()
    # A row for each host and probe, in the fleet's order.
    rows: tuple[Finding, ...] = ()
    # Each link that was tested. One that is slow through a bad host is bad, and its reason names that host.
    links: tuple[Finding, ...] = ()
    # One for each bad host, and for each bad link between two good hosts.
    costs: tuple[Cost, ...] = ()
    # The rounds that have readings.
    rounds: int = 0
    # The hosts and links that the coming trials measure again. Each is among `rows` or `links` too.
    suspects: tuple[Finding, ...] = ()

    @property
    def bad_hosts(self) -> list[str]:
        return list(dict.fromkeys(row.host for row in self.rows if row.verdict is Verdict.BAD))

    @property
    def bad_links(self) -> list[Finding]:
        """Return the bad links that no bad host explains."""
        bad = set(self.bad_hosts)
        return [link for link in self.links if link.verdict is Verdict.BAD and bad.isdisjoint(link.hosts)]

    @property
    def exit_status(self) -> int:
        verdicts = {each.verdict for each in self.rows + self.links}
        return 1 if Verdict.BAD in verdicts else 2 if Verdict.UNKNOWN in verdicts or not self.rows else 0
