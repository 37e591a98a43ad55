"""Whether the whole plan counts as a success."""

from collections import Counter

from trainmark.analysis.cells import Cell
from trainmark.common.handover import CheckResult, Conformance, Plan


def objections(
    cells: list[Cell], plan: Plan, conformance: list[Conformance], checks: list[CheckResult]
) -> list[str]:
    """Why the exit status is not zero. A conformance run speaks of the strategies alone."""
    if not plan.checking:
        failed = sum(check.verdict == "failed" for check in checks)
        return _about_runs(cells, plan.strict) + [
            f"{failed} {'check' if failed == 1 else 'checks'} failed"
        ] * bool(failed)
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
