"""Numbers and headings as text."""

import math
from pathlib import Path

from trainmark.analysis.intervals import Estimate
from trainmark.common import labels
from trainmark.common.metric import DERIVED_UNITS
from trainmark.report.view import Row, Section

_DIGITS = 4
_TITLES = {
    "throughput": "total throughput",
    "cpu_memory_peak": "peak CPU memory",
    "scaling_efficiency": "efficiency",
    "allreduce_bus_bandwidth": "all-reduce bus bandwidth",
    "throughput_before": "total throughput before",
    "throughput_after": "total throughput after",
}
_DECIMALS = {"speedup": 2, "scaling_efficiency": 1, "slowest_rank": 0, "parameters": 0}
_NAMED_CELLS = 3


def heading(metric: str, section: Section) -> str:
    title, unit = _TITLES.get(metric, metric.replace("_", " ")), section.units.get(metric)
    return f"{title} ({unit})" if unit else title


def number(value: float, metric: str = "", like: float | None = None) -> str:
    """With about four digits, or with as many decimals as the number `like`."""
    size = abs(value if like is None else like)
    if size and not 1e-3 <= size < 1e12:
        return f"{value:.3g}"
    decimals = max(0, _DIGITS - 1 - math.floor(math.log10(size))) if size else 0
    return f"{value:,.{_DECIMALS.get(metric, decimals)}f}"


def interval(estimate: Estimate, metric: str) -> str:
    """A ratio's interval is not symmetric, and so is given by its ends."""
    if estimate.low is None or estimate.high is None:
        return ""
    if metric in DERIVED_UNITS:
        return f"[{number(estimate.low, metric)}, {number(estimate.high, metric)}]"
    return f"± {number((estimate.high - estimate.low) / 2, like=estimate.value or None)}"


def figure(row: Row, metric: str) -> str:
    estimate = row.estimates.get(metric)
    return f"{number(estimate.value, metric)} {interval(estimate, metric)}".strip() if estimate else ""


def about(cells: list[str], section: Section) -> str:
    """Introduces a notice by the cells that it concerns."""
    if not cells:
        return ""
    if len(cells) == len(section.rows) > 1:
        return "All cells: "
    more = f"; and {len(cells) - _NAMED_CELLS} more" if len(cells) > _NAMED_CELLS else ""
    return f"{'; '.join(cells[:_NAMED_CELLS])}{more}: "


def scaling_method(section: Section) -> str:
    if not section.series:
        return ""
    baselines = [series[0].cell.entry for series in section.series]
    kinds = {
        "Strong scaling: the global batch is fixed. "
        if "global_batch_size" in entry.spec.settings
        else "Weak scaling: the batch per worker is fixed. "
        for entry in baselines
        if "batch_size" in entry.spec.settings
    }
    names = " or ".join(dict.fromkeys(labels.placement(entry) for entry in baselines))
    return (
        f"{kinds.pop() if len(kinds) == 1 else ''}Speedup is throughput over that of the same settings on "
        f"{names}. Efficiency is speedup over the ratio of workers."
    )


def trace_name(path: Path) -> str:
    top = path.parts[path.parts.index("trace") + 1]
    return f"TensorFlow profile of {top}" if top.startswith("rank") else "Horovod timeline"
