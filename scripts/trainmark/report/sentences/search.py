"""Says what a search for the largest batch size has found."""

from collections.abc import Iterator

from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.result import Section
from trainmark.plan import labels
from trainmark.report.finding import Finding, Link
from trainmark.report.sentences import figures
from trainmark.schema.metric import LARGEST_BATCH_SIZE

# Single short runs that lie closer than this cannot be ranked.
_PROBE_NOISE = 0.1


def search_findings(section: Section) -> Iterator[Finding]:
    if not any(row.planned.search for row in section.rows):
        return
    names = labels.cell_labels([row.planned for row in section.rows], without="batch_size")
    for row in section.rows:
        if (search := row.planned.search) and LARGEST_BATCH_SIZE in row.estimates:
            largest = f"the largest batch size that fits is {search.largest:,}."
            if search.largest == search.high:
                largest = f"{search.high:,} fits, and the search ends there. Raise its end to find the limit."
            yield Finding(Link(names[row.id], row), f": {largest} {_fastest(row, search.largest)}".rstrip())


def _fastest(row: MeasuredCell, largest: int) -> str:
    """Name the fastest size among the probes alone, since those all ran alike."""
    rates = {p.batch_size: p.numbers["throughput"][0] for p in row.probes if "throughput" in p.numbers}
    rates = {size: rate for size, rate in rates.items() if size <= largest and rate > 0}
    if largest not in rates or len(rates) < 2:
        return ""
    if row.better("throughput") == "lower":
        return "Its throughput is a time, which cannot rank batch sizes. Give a rate to learn the fastest."
    fastest = max(rates, key=rates.__getitem__)
    rate = f"{figures.number(rates[fastest])} {row.units['throughput']}".strip()
    found = f"Of the sizes tried, {fastest:,} was fastest, at {rate} in a single run"
    smallest = min(size for size, each in rates.items() if each >= (1 - _PROBE_NOISE) * rates[fastest])
    if smallest < fastest:
        found += f"; {smallest:,} came within {_PROBE_NOISE:.0%} of that"
    return f"{found}."
