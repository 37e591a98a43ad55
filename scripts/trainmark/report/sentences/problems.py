"""Gathers all that is wrong in a report, with its causes. The page and summary.md open with it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trainmark.analysis.compare.comparison import Change, Comparison, Verdict
from trainmark.analysis.measured_cell import CheckResult, MeasuredCell
from trainmark.analysis.result import Analysis, Section
from trainmark.extract.result import RunDetail
from trainmark.report.finding import Finding, Gravity, Part
from trainmark.report.sentences import comparison_text, figures, remarks, wording
from trainmark.report.sentences.diagnosis import diagnosis_text
from trainmark.report.sentences.findings import bad_news
from trainmark.schema.status import Status

PROBLEMS_TITLE = "What is wrong"
EXPECTED_TITLE = "Skipped, or failed as the config expects"
_HEADINGS = {
    Gravity.FAILURE: "Failures",
    Gravity.FAILED_CHECK: "Failed checks",
    Gravity.REGRESSION: "Regressions",
    Gravity.DECLINE: "Worse over time",
    Gravity.DOUBT: "In doubt",
}
_MOST_DIFFERENCES = 4


class Problem(NamedTuple):
    """One thing that is wrong. It may hold for many cells, and then names the worst."""

    finding: Finding
    # The same for the other cells, the worst first.
    others: Sequence[Finding] = ()
    # The cells that share its very cause.
    cells: Sequence[MeasuredCell] = ()
    # A run whose log shows the cause.
    run: RunDetail | None = None
    # Since when its first cell has been failing.
    since: Finding | None = None
    # Where it comes from a comparison, which of the report's that is, counted from 1.
    comparison: int = 0

    @property
    def last_words(self) -> str:
        return remarks.last_words(self.run) if self.run else ""


def problems(analysis: Analysis) -> dict[str, list[Problem]]:
    """Return the problems of each kind under its heading, the gravest kind first."""
    news = [(section, finding) for section in analysis.sections for finding in bad_news(section)]
    # That a cell has been failing for a while belongs with the cause of its failure.
    outages = {each.cells[0]: each for _, each in news if each.gravity is Gravity.FAILURE and each.cells}
    found = [*_troubles(analysis, outages), *_conformance(analysis), *_comparisons(analysis)]
    told = {each for problem in found for each in [problem.since, *problem.others]}
    for section in analysis.sections:
        found += _failed_checks(section, analysis.sections)
    for section, finding in news:
        if finding not in told:
            benchmark = f"{section.name}: " if analysis.sections[1:] else ""
            found.append(Problem(Finding(benchmark, *finding.parts, gravity=finding.gravity)))
    by_heading = defaultdict(list)
    for problem in sorted(found, key=lambda problem: problem.finding.gravity):
        by_heading[_HEADINGS[problem.finding.gravity]].append(problem)
    return dict(by_heading)


def setbacks(analysis: Analysis) -> dict[MeasuredCell, str]:
    """Return a few words for each cell that has become worse, which its status does not tell."""
    histories = (each for section in analysis.sections for each in section.watched_histories)
    slower = {
        (new.benchmark, new.id)
        for comparison in analysis.comparisons
        for change in comparison.changes
        if change.verdict is Verdict.SLOWER and (new := change.sides[1])
    }
    declined = {each.cell: "worse over time" for each in histories if each.lost_level is not None}
    return declined | {row: "slower" for row in analysis.rows if (row.benchmark, row.id) in slower}


def expected_troubles(analysis: Analysis) -> list[remarks.Remark]:
    """Return the causes of the cells that are not ok, and no problem either."""
    return [remark for remark in remarks.troubles(analysis) if not remark.finding.is_wrong]


def _troubles(analysis: Analysis, outages: dict[MeasuredCell, Finding]) -> Iterator[Problem]:
    for remark in remarks.troubles(analysis):
        if remark.finding.is_wrong:
            cell = remark.cells[0]
            run = cell.bad_runs[0] if not cell.is_as_expected and cell.bad_runs[0].record else None
            dated = [outages[each] for each in remark.cells if each in outages]
            yield Problem(remark.finding, dated[1:], remark.cells, run, since=next(iter(dated), None))


def _conformance(analysis: Analysis) -> Iterator[Problem]:
    for each in analysis.conformance:
        if each.status not in (Status.OK, Status.SKIPPED, Status.PENDING):
            text = (
                f"Conformance did not pass for {each.strategy} on {each.where}: {each.reason or each.status}"
            )
            yield Problem(Finding(text, gravity=Gravity.FAILURE))


def _failed_checks(section: Section, sections: list[Section]) -> Iterator[Problem]:
    """Yield a problem for each check. A cell without a value must not hide one with a bad value."""
    groups = defaultdict(list)
    for check in sorted(section.failed_checks, key=lambda check: check.value is None):
        groups[check.bound].append(check)
    for bound, failed in groups.items():
        worst, *others = (_failed_check(check, section, sections) for check in failed)
        total = sum(check.bound == bound for check in section.checks)
        count = f" This check failed for {len(failed):,} of {total:,} cells." if total > 1 else ""
        yield Problem(Finding(*worst.parts, count, gravity=Gravity.FAILED_CHECK), others)


def _failed_check(check: CheckResult, section: Section, sections: list[Section]) -> Finding:
    cell = check.cell
    is_about_speed = check.bound.metric in ("throughput", "speedup", "scaling_efficiency")
    cause = (
        f" {diagnosis_text(cell)}" if is_about_speed and cell.diagnosis and cell.diagnosis.bottleneck else ""
    )
    return Finding(remarks.link(cell, sections), f": check failed: {wording.check(check, section)}.{cause}")


def _comparisons(analysis: Analysis) -> Iterator[Problem]:
    cells = {(row.benchmark, row.id): row for row in analysis.rows}

    def said(change: Change) -> Finding:
        new = change.sides[1]
        cell = cells.get((new.benchmark, new.id)) if new else None
        name = remarks.link(cell, analysis.sections) if cell else change.label
        return Finding(name, _verdict(change), _differences(change))

    for position, comparison in enumerate(analysis.comparisons, start=1):
        ordered = comparison_text.worst_first(comparison)
        if comparison.blocks_gate:
            text = f"Not compared. {comparison.title}: {comparison_text.outcome(comparison)}"
            yield Problem(Finding(text, gravity=Gravity.DOUBT), comparison=position)
        # A broken cell is among the failures already, and must not hide a slower one.
        for verdict in (Verdict.SLOWER, Verdict.BROKEN):
            if worse := [said(change) for change in ordered if change.verdict is verdict]:
                parts = _summed_up(comparison, worse, verdict)
                yield Problem(Finding(*parts, gravity=Gravity.REGRESSION), worse[1:], comparison=position)
        if untested := [said(change) for change in ordered if change.blocks_gate]:
            remedies = " ".join(f"Not tested: {text}" for text in comparison_text.remedies(comparison))
            parts = _summed_up(comparison, untested, "not tested", remedies)
            yield Problem(Finding(*parts, gravity=Gravity.DOUBT), untested[1:], comparison=position)


def _verdict(change: Change) -> str:
    text = f" is {change.verdict}"
    if change.ratio and change.old is not None and change.new is not None:
        values = f"from {figures.number(change.old)} to {figures.number(change.new)} {change.unit}".strip()
        text += f", {figures.percent_change(change.ratio)} in {wording.title(change.metric)}, {values}"
    return f"{text}: {why.removesuffix('.')}." if (why := comparison_text.remark(change)) else f"{text}."


def _differences(change: Change) -> str:
    if not change.is_regression:
        return ""
    found = wording.shortened(list(map(comparison_text.difference, change.differences)), _MOST_DIFFERENCES)
    return f" What differs: {found or comparison_text.NO_DIFFERENCE}."


def _summed_up(comparison: Comparison, found: list[Finding], what: str, closing: str = "") -> list[Part]:
    total = len(comparison.changes)
    count = f"{what} in {len(found):,} of {total:,} cells. " if total > 1 else ""
    return [f"{comparison.title}: {count}", *found[0].parts, f" {closing}".rstrip()]
