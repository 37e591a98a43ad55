"""Gathers the warnings and failures of a whole report, so that each cause is said once."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.result import Analysis, Section
from trainmark.messages.advice import with_command
from trainmark.messages.grouping import kind_of, size_of, without_digits
from trainmark.messages.launch import RunMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.status import Status

_NAMED_CELLS = 3


@dataclass
class Remark:
    """A warning or a failure, with all the cells that it concerns."""

    # That of its first cell. Those of the others may differ in their numbers.
    diagnostic: Diagnostic
    # Without any, it is about whole benchmarks.
    cells: list[MeasuredCell]
    # Names the cells, ready to stand before the diagnostic.
    subject: str
    # The status of the cells, unless it is a warning.
    status: Status | None = None

    def __str__(self) -> str:
        return f"{self.subject}{f'{self.status}: ' if self.status else ''}{self.diagnostic}"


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
    groups: dict[tuple[Status, Hashable], list[_Occurrence]] = defaultdict(list)
    for cell in sorted(analysis.rows, key=lambda cell: cell.severity):
        if cell.diagnostic:
            shown = with_command(cell.diagnostic, analysis.command)
            groups[cell.status, _kind_of_trouble(cell)].append(_Occurrence(shown, cell.benchmark, cell))
    return [_remark(group, analysis.sections, status) for (status, _), group in groups.items()]


def _kind_of_trouble(cell: MeasuredCell) -> Hashable:
    run = cell.deciding_run
    if not (run and run.diagnostic and cell.diagnostic):
        return None
    # Where the run names no cause, the last line of its log does.
    is_unexplained = RunMessage.CRASHED_WITHOUT_EXCEPTION.matches(run.diagnostic)
    last_line = without_digits(run.log_tail.rpartition("\n")[2]) if is_unexplained else ""
    return cell.diagnostic.code, run.status, kind_of(run.diagnostic), last_line


def _apart_if_few(group: list[_Occurrence]) -> Iterator[list[_Occurrence]]:
    """Split warnings of one kind by their numbers, unless there are many. Then the largest speaks for all."""
    alike = defaultdict(list)
    for each in group:
        alike[str(each.diagnostic)].append(each)
    if len(alike) > _NAMED_CELLS and group[0].cell:
        yield sorted(group, key=lambda each: -size_of(each.diagnostic))
    else:
        yield from alike.values()


def _remark(group: list[_Occurrence], sections: list[Section], status: Status | None = None) -> Remark:
    cells = list(dict.fromkeys(each.cell for each in group if each.cell))
    benchmarks = list(dict.fromkeys(each.benchmark for each in group))
    is_uniform = len({str(each.diagnostic) for each in group}) == 1
    return Remark(group[0].diagnostic, cells, _subject(cells, benchmarks, sections, is_uniform), status)


def _subject(
    cells: list[MeasuredCell], benchmarks: list[str], sections: list[Section], is_uniform: bool
) -> str:
    has_several = len(sections) > 1
    if not cells:
        return f"{', '.join(benchmarks)}: " if has_several else ""
    names = [f"{c.benchmark}: {c.label}" if has_several else c.label for c in cells[:_NAMED_CELLS]]
    if is_uniform and 1 < len(cells) == sum(len(each.rows) for each in sections if each.name in benchmarks):
        return f"All cells of {', '.join(benchmarks)}: " if has_several else "All cells: "
    if is_uniform and len(cells) <= _NAMED_CELLS:
        return f"{'; '.join(names)}: "
    return f"{len(cells):,} cells, such as {names[0]}: " if cells[1:] else f"{names[0]}: "
