"""Lists all that an acceptance has found on one node, for the page's dialog."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations

from trainmark.analysis.result import Analysis, Fleet
from trainmark.report.dialogs import Dialog
from trainmark.report.sentences import nodes
from trainmark.schema.nodes import Finding, Verdict


def dialogs(analysis: Analysis) -> Iterator[Dialog]:
    if not (fleet := analysis.fleet):
        return
    links = defaultdict(list)
    for link in fleet.acceptance.links:
        for name, other in permutations(link.hosts):
            links[name].append((f"link to {other}", link))
    for host in fleet.hosts:
        named = [(nodes.title(row.probe), row) for row in fleet.rows_by_host[host.name]]
        named += links[host.name]
        faults = (row for _, row in named if row.reason and row.verdict is not Verdict.OK)
        reasons = dict.fromkeys(f"{nodes.title(row.probe)}: {str(row.reason).rstrip('.')}." for row in faults)
        yield Dialog(
            key=nodes.key(host.name),
            title=host.name,
            status=fleet.verdicts[host.name],
            paragraphs=[*reasons, *filter(None, [nodes.described(host.kind)])],
            header=["probe", "verdict", "value", "median of its peers"],
            rows=[_row(name, row, fleet) for name, row in named],
        )


def _row(name: str, row: Finding, fleet: Fleet) -> list[str]:
    unit = nodes.unit(row.probe, fleet)
    value, median = (
        "" if each is None else f"{nodes.value_text(each)} {unit}".strip() for each in (row.value, row.median)
    )
    distance = nodes.against_peers(row)
    return [name, row.verdict, f"{value} ({distance})" if distance else value, median]
