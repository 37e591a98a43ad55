"""Decides whether the whole plan counts as a success."""

from collections import Counter
from collections.abc import Iterator

from trainmark.analysis.compare.comparison import Comparison
from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.extract.result import Conformance
from trainmark.messages.analysis import Objection
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.plan import Plan
from trainmark.schema.status import Status


def failures(
    cells: list[MeasuredCell], plan: Plan, conformance: list[Conformance], comparisons: list[Comparison]
) -> Iterator[Diagnostic]:
    """Yield the reasons for the exit status 1. A conformance run speaks of the strategies alone."""
    if plan.checking:
        harmless = (Status.OK,) if plan.strict else (Status.OK, Status.SKIPPED)
        for each in conformance:
            if each.strategy in plan.checking and each.status not in harmless:
                yield Objection.CONFORMANCE_NOT_PASSED(strategy=each.strategy, status=each.status)
        return
    yield from _about_runs(cells, plan.strict)
    if failed := sum(len(cell.failed_checks) for cell in cells):
        yield Objection.CHECKS_FAILED(checks=failed)
    if plan.gate and (count := sum(len(comparison.regressions) for comparison in comparisons)):
        yield Objection.GATE_FOUND_REGRESSIONS(regressions=count)


def _about_runs(cells: list[MeasuredCell], strict: bool) -> Iterator[Diagnostic]:
    # A run counts once, even if several benchmarks have its cell.
    unexpected = {
        (run.cell, run.repeat, run.status)
        for cell in cells
        for run in cell.bad_runs
        if run.status not in cell.planned.spec.expect
    }
    statuses = Counter(status for _, _, status in unexpected)
    skipped = statuses.pop(Status.SKIPPED, 0)
    for status, count in sorted(statuses.items()):
        yield Objection.RUNS_NOT_OK(runs=count, status=status)
    if any(cell.planned.search and cell.planned.search.nothing_fits for cell in cells):
        yield Objection.SEARCH_FOUND_NOTHING()
    if all(cell.status is Status.SKIPPED for cell in cells):
        yield Objection.ALL_CELLS_SKIPPED()
    elif skipped and strict:
        yield Objection.SKIPPED_UNDER_STRICT()


def doubts(plan: Plan, comparisons: list[Comparison]) -> Iterator[Diagnostic]:
    """Yield the reasons for the exit status 2: what the gate could not test."""
    if plan.checking or not plan.gate:
        return
    if any(each.blocks_gate for each in comparisons):
        yield Objection.GATE_COULD_NOT_COMPARE()
    if untested := [change for each in comparisons for change in each.untested()]:
        if all(change.can_be_dropped for change in untested):
            yield Objection.GATE_MISSED_CELLS(cells=len(untested))
        else:
            yield Objection.GATE_COULD_NOT_TEST(cells=len(untested))
