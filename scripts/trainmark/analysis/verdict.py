"""Whether the whole plan counts as a success."""

from collections import Counter

from trainmark.analysis.compare.comparison import Comparison
from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.result import CheckResult
from trainmark.messages.errors import counted
from trainmark.schema.extraction import Conformance
from trainmark.schema.plan import Plan


def failures(
    cells: list[MeasuredCell],
    plan: Plan,
    conformance: list[Conformance],
    checks: list[CheckResult],
    comparisons: list[Comparison],
) -> list[str]:
    """List the reasons for the exit status 1. A conformance run speaks of the strategies alone."""
    if not plan.checking:
        found = _about_runs(cells, plan.strict)
        if failed := sum(check.verdict == "failed" for check in checks):
            found.append(f"{counted(failed, 'check')} failed")
        if plan.gate and (count := sum(len(comparison.regressions) for comparison in comparisons)):
            found.append(f"the gate found {counted(count, 'regression')}")
        return found
    harmless = ("ok",) if plan.strict else ("ok", "skipped")
    return [
        f"conformance of {each.strategy} {each.status}"
        for each in conformance
        if each.strategy in plan.checking and each.status not in harmless
    ]


def _about_runs(cells: list[MeasuredCell], strict: bool) -> list[str]:
    statuses = Counter(
        status
        for _, _, status in {
            (run.cell, run.repeat, run.status)
            for cell in cells
            for run in cell.bad_runs
            if run.status not in cell.planned.spec.expect
        }
    )
    skipped = statuses.pop("skipped", 0)
    found = [f"{counted(count, 'run')} {status}" for status, count in sorted(statuses.items())]
    if any(cell.planned.search and cell.planned.search.nothing_fits for cell in cells):
        found.append("a search found no batch size that fits")
    if all(cell.status == "skipped" for cell in cells):
        found.append("every cell is skipped")
    elif skipped and strict:
        found.append("cells are skipped, and strict is set")
    return found


def doubts(plan: Plan, comparisons: list[Comparison]) -> list[str]:
    """List the reasons for the exit status 2: what the gate could not test."""
    if plan.checking or not plan.gate:
        return []
    found = ["the gate could not compare"] if any(each.blocks_gate for each in comparisons) else []
    if untested := [change for each in comparisons for change in each.untested()]:
        can_be_dropped = all(change.can_be_dropped for change in untested)
        option = " (to drop what is missing: --config allow_missing=true)" if can_be_dropped else ""
        found.append(f"the gate could not test {counted(len(untested), 'cell')}{option}")
    return found
