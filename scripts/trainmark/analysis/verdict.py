"""Whether the whole plan counts as a success."""

from collections import Counter

from trainmark.analysis.cells import Cell
from trainmark.schema.handover import Analysis, Comparison, Conformance, Plan


def objections(
    cells: list[Cell], plan: Plan, conformance: list[Conformance], analysis: Analysis
) -> list[str]:
    """Why the exit status is not zero. A conformance run speaks of the strategies alone."""
    if not plan.checking:
        found = _about_runs(cells, plan.strict)
        if failed := sum(check.verdict == "failed" for check in analysis.checks):
            found.append(f"{failed} {'check' if failed == 1 else 'checks'} failed")
        return found + _about_the_gate(analysis.comparisons) if plan.gate else found
    harmless = ("ok",) if plan.strict else ("ok", "skipped")
    return [
        f"conformance of {each.strategy} {each.status}"
        for each in conformance
        if each.strategy in plan.checking and each.status not in harmless
    ]


def _about_runs(cells: list[Cell], strict: bool) -> list[str]:
    statuses = Counter(
        status
        for _, _, status in {
            (run.cell, run.repeat, run.status)
            for cell in cells
            for run in cell.bad_runs
            if run.status not in cell.entry.spec.expect
        }
    )
    skipped = statuses.pop("skipped", 0)
    found = [
        f"{count} {'run' if count == 1 else 'runs'} {status}" for status, count in sorted(statuses.items())
    ]
    if all(cell.status == "skipped" for cell in cells):
        found.append("every cell is skipped")
    elif skipped and strict:
        found.append("cells are skipped, and strict is set")
    return found


def _about_the_gate(comparisons: list[Comparison]) -> list[str]:
    found = []
    if count := sum(len(comparison.regressions) for comparison in comparisons):
        found.append(f"the gate found {count} {'regression' if count == 1 else 'regressions'}")
    if any(comparison.blocks_gate for comparison in comparisons):
        found.append("the gate could not compare")
    return found
