"""Words the verdicts of an acceptance."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import median

from trainmark.analysis.result import Fleet
from trainmark.messages.nodes import NodeMessage
from trainmark.report.sentences import figures
from trainmark.schema import probes
from trainmark.schema.files import EXCLUDE_TXT
from trainmark.schema.nodes import Cost, Finding, Kind, Verdict, Work

METHOD = (
    "A node is bad if it is over 5% slower than its peers, beyond noise and again when measured anew; or far "
    "below its card's expected figure; or wrong in a bit; or unhealthy; or unreachable. A suspect's figures "
    "come from its fresh runs, beside nodes that passed. Intervals are 95%."
)
_MOST_NAMES = 8
_VAGUE_COST = 0.1
_FOR_A_NARROWER_COST = " Longer runs, as with --seconds 30, scatter less."
_SAID_ELSEWHERE = (NodeMessage.ONE_LINK_IS_BAD, NodeMessage.HIDDEN_BY_NOISE)


class HostName(str):
    """The part of a sentence that names a host, and that the page makes a link."""

    is_host = True


# The parts of a sentence. The terminal simply joins them.
Sentence = list[str]


def outcome(fleet: Fleet) -> str:
    total = len(fleet.hosts)
    bad: list[tuple[str, ...]] = [(name,) for name in fleet.named(Verdict.BAD)]
    unknown: list[tuple[str, ...]] = [(name,) for name in fleet.named(Verdict.UNKNOWN)]
    of_all = f"of {total:,} {'node' if total == 1 else 'nodes'}"
    texts = [f"{len(bad):,} {of_all} {'are' if bad[1:] else 'is'} bad: {_names(bad)}."] if bad else []
    if links := [link.hosts for link in fleet.acceptance.bad_links]:
        texts.append(f"Slow or broken between two good nodes: {_names(links)}.")
    if unknown:
        texts.append(f"{len(unknown):,} {of_all} could not be judged: {_names(unknown)}.")
    if not texts and fleet.acceptance.exit_status:
        texts.append("Not every link could be judged.")
    return " ".join(texts) or ("The node passed." if total == 1 else f"All {total:,} nodes passed.")


def how_to_exclude(fleet: Fleet) -> str:
    return f"{EXCLUDE_TXT} lists the bad nodes for sbatch --exclude." if fleet.acceptance.bad_hosts else ""


def findings(fleet: Fleet) -> list[str]:
    return ["".join(parts) for parts in sentences(fleet)]


def sentences(fleet: Fleet) -> list[Sentence]:
    """Return what is bad and what that costs, then what could not be judged, and then the notes."""
    acceptance = fleet.acceptance
    unknown_links = [link for link in acceptance.links if link.verdict is Verdict.UNKNOWN]
    judged = [*acceptance.rows, *acceptance.bad_links, *unknown_links]

    def reasons(verdict: Verdict) -> Iterator[Sentence]:
        own = (each for each in judged if each.verdict is verdict and each.reason)
        return _reasons([each for each in own if not any(m.matches(each.reason) for m in _SAID_ELSEWHERE)])

    notes = [*reasons(Verdict.OK), *_hidden_by_noise(acceptance.rows)]
    return [*reasons(Verdict.BAD), *_costs(fleet), *reasons(Verdict.UNKNOWN), *notes]


def _hidden_by_noise(rows: Iterable[Finding]) -> Iterator[Sentence]:
    """Give one figure for each probe, which is the largest among the kinds of node."""
    hidden: dict[str, float] = defaultdict(float)
    for row in rows:
        if row.reason and NodeMessage.HIDDEN_BY_NOISE.matches(row.reason):
            hidden[row.probe] = max(hidden[row.probe], row.reason.fields["hidden"])
    if hidden:
        shares = ", ".join(f"{share:.0%} in {title(probe)}" for probe, share in hidden.items())
        yield [f"Runs scatter so much that a shortfall could go unseen: up to {shares}."]


def _reasons(rows: list[Finding]) -> Iterator[Sentence]:
    """Give each reason once for all hosts that have it in the same probes."""
    probes_by_host: dict[str, dict[tuple[str, ...], list[str]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        probes_by_host[str(row.reason)][row.hosts].append(row.probe)
    for reason, by_host in probes_by_host.items():
        hosts_by_probes = defaultdict(list)
        for host, own in by_host.items():
            hosts_by_probes[", ".join(map(title, own))].append(host)
        for concerned, hosts in hosts_by_probes.items():
            yield [*_linked(hosts), f" ({concerned}): {reason.rstrip('.')}."]


def _costs(fleet: Fleet) -> Iterator[Sentence]:
    unmeasured = defaultdict(list)
    for cost in fleet.acceptance.costs:
        if cost.loss is not None:
            subject = ["The link " if cost.hosts[1:] else "", *_linked([cost.hosts])]
            yield [*subject, _cost(cost, cost.loss, fleet.training_unit)]
        elif not NodeMessage.COST_OF_NO_TRAINING.matches(cost.reason):
            unmeasured[str(cost.reason).rstrip(".")].append(cost.hosts)
    for reason, names in unmeasured.items():
        yield ["The cost of ", *_linked(names), f" in training was not measured: {reason}."]


def _cost(cost: Cost, loss: float, unit: str) -> str:
    rates = f"{value_text(cost.value)} {unit} with it, and {value_text(cost.reference)} on two good nodes"
    low, high = cost.interval or (loss, loss)
    if low <= 0:
        seen = f"{loss:.0%} less" if loss > 0.005 else "about the same" if loss > 0 else "no less"
        return (
            f" costs at most {max(high, 0.01):.0%} of the training throughput, and perhaps none. "
            f"Its few runs gave {seen}: {rates}." + (_FOR_A_NARROWER_COST if high > _VAGUE_COST else "")
        )
    return f" costs {loss:.0%} [{low:.0%}, {high:.0%}] of the training throughput: {rates}."


def probe_tables(fleet: Fleet) -> Iterator[tuple[str, list[list[str]]]]:
    """Yield for each kind of node its description, and a table with a row for each probe."""
    by_kind: dict[Kind, dict[str, list[Finding]]] = defaultdict(lambda: defaultdict(list))
    for host in fleet.hosts:
        for row in fleet.rows_by_host[host.name]:
            by_kind[host.kind][row.probe].append(row)
    for kind, by_probe in by_kind.items():
        if any(row.value is not None for rows in by_probe.values() for row in rows):
            count = len({row.host for rows in by_probe.values() for row in rows})
            header = ["probe", "unit", "median", "worst", "on", "passed"]
            table = [[title(name), unit(name, fleet), *_spread(rows)] for name, rows in by_probe.items()]
            yield f"{count:,} × {described(kind)}", [header, *table]


def _spread(rows: list[Finding]) -> list[str]:
    """Return the median and the lowest value. A bad node goes first, with the median that judged it."""
    passed = f"{sum(row.verdict is Verdict.OK for row in rows):,} of {len(rows):,}"
    values = {place: row.value for place, row in enumerate(rows) if row.value is not None}
    if not values:
        return ["", "", "", passed]
    bad = [place for place in values if rows[place].verdict is Verdict.BAD]
    worst = rows[min(bad or values, key=values.__getitem__)]
    typical = worst.median if bad else median(values.values())
    return [value_text(typical), value_text(worst.value), worst.host, passed]


def described(kind: Kind) -> str:
    gpus = f"{kind.gpus} {kind.gpu}" if kind.gpus else ""
    return ", ".join(filter(None, [kind.processor, gpus, kind.libraries]))


def title(probe: str) -> str:
    return probes.FIGURES[probe].title.lower() if probe in probes.FIGURES else probe


def unit(probe: str, fleet: Fleet) -> str:
    if probe == Work.TRAINING:
        return fleet.training_unit
    figure = probes.FIGURES.get("link_bus_bandwidth" if probe == Work.LINK else probe)
    return figure.unit if figure else ""


def value_text(value: float | None) -> str:
    return "" if value is None else figures.rough(value)


def against_peers(row: Finding) -> str:
    """Write how far a value lies from the median of its peers."""
    return figures.percent_change(row.value / row.median) if row.value is not None and row.median else ""


def faults(rows: list[Finding]) -> str:
    """Name the probes that one node has not passed, each with its distance from the peers."""
    failed = (row for row in rows if row.verdict is not Verdict.OK)
    return ", ".join(f"{title(row.probe)}: {against_peers(row) or row.verdict}" for row in failed)


def key(host: str) -> str:
    """Return the name of a node's dialog in the page."""
    return f"node:{host}"


def link_name(hosts: tuple[str, ...]) -> str:
    return " – ".join(hosts)


def _names(subjects: list[tuple[str, ...]]) -> str:
    return "".join(_linked(subjects))


def _linked(subjects: list[tuple[str, ...]]) -> Sentence:
    """List the first subjects, each of which is one host or the two of a link, and count the rest."""
    parts: Sentence = []
    for hosts in subjects[:_MOST_NAMES]:
        for place, host in enumerate(hosts):
            parts += [" – " if place else ", ", HostName(host)]
    more = f" and {len(subjects) - _MOST_NAMES:,} more" if subjects[_MOST_NAMES:] else ""
    return [*parts[1:], more]
