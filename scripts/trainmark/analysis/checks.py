"""Holds a cell's values against the bounds of its `checks`."""

from collections.abc import Iterator, Mapping

from trainmark.analysis.cells import Cell
from trainmark.analysis.intervals import Estimate
from trainmark.schema.handover import CheckResult
from trainmark.schema.metric import DERIVED_UNITS


def run_checks(cell: Cell, estimates: Mapping[str, Estimate], is_baseline: bool) -> Iterator[CheckResult]:
    """A value that is missing fails, unless the cell could not run here."""
    for bound in cell.entry.checks:
        verdict = "skipped" if cell.status == "skipped" else "failed"
        result = CheckResult(
            benchmark=cell.entry.benchmark, cell=cell.entry.cell, bound=bound, verdict=verdict
        )
        if is_baseline and bound.metric in DERIVED_UNITS:
            result.verdict = "baseline"
        elif estimate := estimates.get(bound.metric):
            value = result.value = float(f"{estimate.value:.12g}")  # 90% must not fail as 89.99999999999999
            holds = (bound.min is None or value >= bound.min) and (bound.max is None or value <= bound.max)
            result.verdict = "passed" if holds else "failed"
            if estimate.low is not None and estimate.high is not None:
                limits = [limit for limit in (bound.min, bound.max) if limit is not None]
                result.is_close = any(estimate.low < limit < estimate.high for limit in limits)
        yield result


def without_baselines(results: list[CheckResult]) -> list[CheckResult]:
    """A baseline scales perfectly by definition. A check that reaches nothing else fails."""
    judged = {(each.benchmark, str(each.bound)) for each in results if each.verdict != "baseline"}
    return [
        each.model_copy(update={"verdict": "failed"}) if each.verdict == "baseline" else each
        for each in results
        if each.verdict != "baseline" or (each.benchmark, str(each.bound)) not in judged
    ]
