"""Holds a cell's values against the bounds of its `checks`."""

from collections.abc import Iterator, Mapping

from trainmark.analysis.cells import Cell
from trainmark.analysis.intervals import Estimate
from trainmark.common.handover import CheckResult


def run_checks(cell: Cell, estimates: Mapping[str, Estimate]) -> Iterator[CheckResult]:
    """A value that is missing fails, unless the cell could not run here."""
    for bound in cell.entry.checks:
        verdict = "skipped" if cell.status == "skipped" else "failed"
        result = CheckResult(
            benchmark=cell.entry.benchmark, cell=cell.entry.cell, bound=bound, verdict=verdict
        )
        if estimate := estimates.get(bound.metric):
            value = result.value = float(f"{estimate.value:.12g}")  # 90% must not fail as 89.99999999999999
            holds = (bound.min is None or value >= bound.min) and (bound.max is None or value <= bound.max)
            result.verdict = "passed" if holds else "failed"
            if estimate.low is not None and estimate.high is not None:
                limits = [limit for limit in (bound.min, bound.max) if limit is not None]
                result.is_close = any(estimate.low < limit < estimate.high for limit in limits)
        yield result
