"""Gathers the warnings and failures of a whole report, so that each cause is said once."""

import re
from collections import defaultdict
from collections.abc import Iterator

from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.result import Section
from trainmark.report.sentences.remark import Remark, without_numbers

_NAMED_CELLS = 3
_FIRST_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_RERUN = re.compile(r"(?<= rerun=).*$")

# A text, with its benchmark and its cell.
_Said = tuple[str, str, MeasuredCell | None]


def warnings(sections: list[Section]) -> list[Remark]:
    """Those about the most cells come first. Of many that differ only in numbers, the largest speaks."""
    groups: dict[object, list[_Said]] = defaultdict(list)
    for section in sections:
        for text, cells in section.notices.items():
            kind = without_numbers(_RERUN.sub("", text)), bool(cells)
            groups[kind] += [(text, section.name, cell) for cell in cells] or [(text, section.name, None)]
    remarks = [_remark(part, sections) for group in groups.values() for part in _apart_if_few(group)]
    return sorted(remarks, key=lambda remark: -len(remark.cells))


def troubles(sections: list[Section]) -> list[Remark]:
    """The cells that are not ok, the worst first."""
    groups: dict[object, list[_Said]] = defaultdict(list)
    for cell in sorted((cell for each in sections for cell in each.troubled), key=lambda cell: cell.severity):
        groups[cell.status, _cause(cell)].append((cell.reason, cell.benchmark, cell))
    return [_remark(group, sections, status=group[0][2].status) for group in groups.values() if group[0][2]]


def first_number(text: str) -> float:
    """Tell how grave a warning is, among those that differ only in their numbers."""
    return float((_FIRST_NUMBER.findall(text) or [0])[0])


def _cause(cell: MeasuredCell) -> str:
    """Where the reason names none, the log's last line does."""
    last_line = cell.bad_runs[0].log_tail.rpartition("\n")[2] if cell.bad_runs else ""
    return without_numbers(f"{cell.reason} {last_line}" if "end of its log" in cell.reason else cell.reason)


def _apart_if_few(group: list[_Said]) -> Iterator[list[_Said]]:
    texts = dict.fromkeys(text for text, _, _ in group)
    if len(texts) > _NAMED_CELLS and group[0][2]:
        yield sorted(group, key=lambda said: -first_number(said[0]))
    else:
        yield from ([said for said in group if said[0] == text] for text in texts)


def _remark(group: list[_Said], sections: list[Section], status: str = "") -> Remark:
    cells = list(dict.fromkeys(cell for _, _, cell in group if cell))
    benchmarks = list(dict.fromkeys(name for _, name, _ in group))
    is_uniform = len({text for text, _, _ in group}) == 1
    return Remark(group[0][0], cells, benchmarks, _subject(cells, benchmarks, sections, is_uniform), status)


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
