"""Gathers the warnings and failures of a whole report, so that each cause is said once."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.result import Analysis, Section
from trainmark.extract.result import RunDetail
from trainmark.messages.advice import with_command
from trainmark.messages.analysis import Objection
from trainmark.messages.grouping import kind_of, size_of, without_digits
from trainmark.messages.launch import RunMessage
from trainmark.report.finding import Finding, Gravity, Link, Part, joined
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.status import FAILURES, Status

_NAMED_CELLS = 3


@dataclass
class Remark:
    """A warning or a failure, with all the cells that it concerns."""

    # That of its first cell. Those of the others may differ in their numbers.
    diagnostic: Diagnostic
    # Without any, it is about whole benchmarks.
    cells: list[MeasuredCell]
    # Names the cells, ready to stand before the diagnostic.
    subject: Finding
    # The status of the cells, unless it is a warning.
    status: Status | None = None
    gravity: Gravity = Gravity.ROUTINE

    @property
    def finding(self) -> Finding:
        said = f"{self.status}: {self.diagnostic}" if self.status else str(self.diagnostic)
        return Finding(*self.subject.parts, said, gravity=self.gravity)

    def __str__(self) -> str:
        return str(self.finding)


class _Occurrence(NamedTuple):
    diagnostic: Diagnostic
    benchmark: str
    cell: MeasuredCell | None


def warnings(analysis: Analysis) -> list[Remark]:
    """Return the warnings, those about the most cells first."""
    groups: dict[Hashable, list[_Occurrence]] = defaultdict(list)
    for section in analysis.sections:
        for warning, cells in section.notices.items():
            about: list[MeasuredCell | None] = [*cells] or [None]
            groups[kind_of(warning), bool(cells)] += [
                _Occurrence(warning, section.name, cell) for cell in about
            ]
    remarks = [_remark(part, analysis.sections) for group in groups.values() for part in _apart_if_few(group)]
    return sorted(remarks, key=lambda remark: -len(remark.cells))


def troubles(analysis: Analysis) -> list[Remark]:
    """Return the causes of the cells that are not ok, the worst first."""
    needs_all = Objection.ALL_CELLS_SKIPPED, Objection.SKIPPED_UNDER_STRICT
    may_skip = not any(kind.matches(each) for kind in needs_all for each in analysis.objections)
    groups: dict[tuple[Status, Gravity, Hashable], list[_Occurrence]] = defaultdict(list)
    for cell in sorted(analysis.rows, key=lambda cell: cell.severity):
        if cell.diagnostic:
            shown = with_command(cell.diagnostic, analysis.command)
            key = cell.status, _gravity(cell, may_skip), _kind_of_trouble(cell)
            groups[key].append(_Occurrence(shown, cell.benchmark, cell))
    return [
        replace(_remark(group, analysis.sections), status=status, gravity=gravity)
        for (status, gravity, _), group in groups.items()
    ]


def _gravity(cell: MeasuredCell, may_skip: bool) -> Gravity:
    """A failure that the config expects is no bad news, and neither is a cell that could be skipped."""
    unexpected = {run.status for run in cell.bad_runs if run.status not in cell.planned.spec.expect}
    if unexpected.intersection(FAILURES):
        return Gravity.FAILURE
    harmless = {Status.SKIPPED} if may_skip else set()
    return Gravity.DOUBT if cell.is_stale or unexpected - harmless else Gravity.ROUTINE


def _kind_of_trouble(cell: MeasuredCell) -> Hashable:
    run = cell.deciding_run
    if not (run and run.diagnostic and cell.diagnostic):
        return None
    return cell.diagnostic.code, run.status, kind_of(run.diagnostic), without_digits(last_words(run))


def last_words(run: RunDetail) -> str:
    """Return the last line of the log if the run names no cause, since that line then does."""
    is_unexplained = run.diagnostic and RunMessage.CRASHED_WITHOUT_EXCEPTION.matches(run.diagnostic)
    return run.log_tail.rpartition("\n")[2] if is_unexplained else ""


def link(cell: MeasuredCell, sections: list[Section]) -> Link:
    """Name a cell outside its benchmark's section."""
    return Link(f"{cell.benchmark}: {cell.label}" if sections[1:] else cell.label, cell)


def _apart_if_few(group: list[_Occurrence]) -> Iterator[list[_Occurrence]]:
    """Split warnings of one kind by their numbers, unless there are many. Then the largest speaks for all."""
    alike = defaultdict(list)
    for each in group:
        alike[str(each.diagnostic)].append(each)
    if len(alike) > _NAMED_CELLS and group[0].cell:
        yield sorted(group, key=lambda each: -size_of(each.diagnostic))
    else:
        yield from alike.values()


def _remark(group: list[_Occurrence], sections: list[Section]) -> Remark:
    cells = list(dict.fromkeys(each.cell for each in group if each.cell))
    benchmarks = list(dict.fromkeys(each.benchmark for each in group))
    is_uniform = len({str(each.diagnostic) for each in group}) == 1
    return Remark(group[0].diagnostic, cells, Finding(*_subject(cells, benchmarks, sections, is_uniform)))


def _subject(
    cells: list[MeasuredCell], benchmarks: list[str], sections: list[Section], is_uniform: bool
) -> list[Part]:
    has_several = len(sections) > 1
    if not cells:
        return [f"{', '.join(benchmarks)}: "] if has_several else []
    links = [link(cell, sections) for cell in cells[:_NAMED_CELLS]]
    if is_uniform and 1 < len(cells) == sum(len(each.rows) for each in sections if each.name in benchmarks):
        return [f"All cells of {', '.join(benchmarks)}: " if has_several else "All cells: "]
    if is_uniform and len(cells) <= _NAMED_CELLS:
        return [*joined(links), ": "]
    if cells[1:] and not is_uniform:
        return [links[0], f" (and {len(cells) - 1:,} more, whose figures may differ): "]
    return [f"{len(cells):,} cells, such as " if cells[1:] else "", links[0], ": "]
