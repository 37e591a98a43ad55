"""Chooses and orders the routine findings of a report. What is wrong goes before them: see `problems`."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from trainmark.analysis.measured_cell import CheckVerdict
from trainmark.analysis.result import Analysis, Section
from trainmark.messages.errors import counted
from trainmark.report.finding import Finding, Gravity, joined
from trainmark.report.sentences import comparison_text, wording
from trainmark.report.sentences.diagnosis import diagnosis_text
from trainmark.report.sentences.effects import effects
from trainmark.report.sentences.fastest import fastest_findings
from trainmark.report.sentences.forecast import forecast_findings
from trainmark.report.sentences.history import history_findings
from trainmark.report.sentences.leaders import leaders
from trainmark.report.sentences.machines import machine_findings
from trainmark.report.sentences.scaling_findings import gain_from_workers, ranked_scaling
from trainmark.report.sentences.search import search_findings
from trainmark.report.sentences.trust import weak_basis
from trainmark.report.sentences.why import why_findings
from trainmark.schema.status import Status

_MOST_OF_A_KIND = 3
_MOST_LEADERS = 12
_STATUS_VERBS = {Status.FAILED: "failed", Status.OOM: "ran out of memory", Status.TIMEOUT: "timed out"}


class Findings(NamedTuple):
    """What a report says of one benchmark, apart from what is wrong."""

    all: list[Finding]
    # Those for the page's overview, which has one for each axis of the grid.
    headlines: list[Finding]

    @property
    def others(self) -> list[Finding]:
        return [finding for finding in self.all if finding not in self.headlines]


def benchmark_findings(section: Section) -> Findings:
    searched, machines = _routine(list(fastest_findings(section))), list(machine_findings(section))
    best = [] if searched else list(leaders(section))
    gain, scaling = list(gain_from_workers(section)), list(ranked_scaling(section))
    settings = effects(section)
    by_axis, details = [each.summary for each in settings], chain(*(each.details for each in settings))
    special = [_routine(kind) for kind in _special_findings(section)]
    tally = list(map(Finding, _tally(section)))
    found = [*gain, *best, *by_axis, *details, *_lengths(section), *scaling, *_diagnosis(section)]
    opening = [*gain, *_leaders_in_short(best, section), *_few(why_findings(section)), *by_axis, *scaling]
    return Findings(
        all=[*machines, *searched, *found, *chain(*special), *tally],
        headlines=[*machines, *searched, *opening, *chain(*map(_few, special)), *tally],
    )


def answers(section: Section) -> list[Finding]:
    """Return the findings that a benchmark's table does not show, and that the terminal therefore prints."""
    found = [*fastest_findings(section), *gain_from_workers(section), *_lengths(section)]
    return _routine([*machine_findings(section), *found, *chain(*_special_findings(section))])


def bad_news(section: Section) -> list[Finding]:
    """Return what a benchmark's searches, history and nodes show to be wrong."""
    found = chain(fastest_findings(section), *_special_findings(section))
    return [finding for finding in found if finding.is_wrong]


def calm_comparisons(analysis: Analysis) -> list[Finding]:
    """Sum up the comparisons that have found nothing wrong."""
    return [
        Finding(f"{comparison_text.verdict(each)}. {each.title}: {comparison_text.outcome(each)}")
        for each in analysis.comparisons
        if not (each.regressions or each.untested() or each.blocks_gate)
    ]


def _routine(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if not finding.is_wrong]


def _special_findings(section: Section) -> list[list[Finding]]:
    kinds = search_findings, forecast_findings, history_findings, _alerts
    return [list(findings(section)) for findings in kinds]


def _few(findings: list[Finding], most: int = _MOST_OF_A_KIND) -> list[Finding]:
    more = len(findings) - most
    return [*findings[:most], Finding(f"And {more:,} more like these, below.")] if more > 1 else findings


def _leaders_in_short(best: list[Finding], section: Section) -> list[Finding]:
    """Name the winners of several models in one sentence. Their figures are in the benchmark's section."""
    winners = [finding.cells[0] for finding in best if finding.cells]
    if len(best) <= _MOST_OF_A_KIND or len(winners) < len(best) or len(best) == len(section.rows):
        return _few(best, _MOST_LEADERS)
    more = f"; and {len(winners) - _MOST_LEADERS:,} more, below" if winners[_MOST_LEADERS:] else ""
    opening = "The cell that measured best for each model and data: "
    return [Finding(opening, *joined(winners[:_MOST_LEADERS]), f"{more}.")]


def _lengths(section: Section) -> list[Finding]:
    return [Finding(text)] if (text := wording.lengths_method(section)) else []


def _alerts(section: Section) -> Iterator[Finding]:
    for alert, cell in section.alerts.items():
        yield Finding(cell, f": {alert}", gravity=Gravity.DOUBT) if cell else Finding(str(alert))


def _diagnosis(section: Section) -> Iterator[Finding]:
    blamed = [(sum(d.lost.values()), row) for row in section.rows if (d := row.diagnosis) and d.bottleneck]
    if blamed:
        _, row = max(blamed, key=lambda pair: (pair[0], pair[1].label))
        yield Finding(row, f": {diagnosis_text(row)}")


def _tally(section: Section) -> Iterator[str]:
    """Count the cells that are not ok, and the checks. Their causes are said once, for the whole report."""
    statuses = Counter(row.status for row in sorted(section.troubled, key=lambda row: row.severity))
    counts = [
        f"{count:,} {_STATUS_VERBS.get(status) or ('is ' if count == 1 else 'are ') + status}"
        for status, count in statuses.items()
    ]
    if counts:
        yield f"Of {counted(len(section.rows), 'cell')}, {', '.join(counts)}."
    if failed := section.failed_checks:
        yield f"{len(failed):,} of {counted(len(section.checks), 'check')} failed."
    elif section.checks and all(check.verdict is CheckVerdict.PASSED for check in section.checks):
        yield f"Its checks passed.{weak_basis(check.cell for check in section.checks)}"
