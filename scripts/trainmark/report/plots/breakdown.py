"""Plots the parts of a step, and the efficiency that each of them took."""

from collections.abc import Iterator

from trainmark.analysis.measured_cell import MeasuredCell, StepPart
from trainmark.analysis.result import Section
from trainmark.analysis.stats.estimate import Estimate
from trainmark.report.charts import Bar, BarChart, Chart
from trainmark.report.colours import PART_COLOURS, Looks
from trainmark.report.sentences import figures

_STACKED = StepPart.COMPUTE, StepPart.COMMUNICATION, StepPart.INPUT, StepPart.WAITING
_COLOURS = dict(zip(map(str, _STACKED), PART_COLOURS, strict=True))


def charts(section: Section, _looks: Looks) -> Iterator[Chart]:
    diagnosed = [(row, row.diagnosis) for row in section.rows if row.diagnosis]
    if diagnosed:
        yield BarChart(
            name="breakdown",
            title="time of a step (ms)",
            caption="Communication is what computing does not hide; waiting is for the slowest rank.",
            bars=[_stack(row, diagnosis.parts) for row, diagnosis in diagnosed],
            mark="stack",
            parts=_COLOURS,
        )
    if losses := [_stack(row, diagnosis.lost) for row, diagnosis in diagnosed if diagnosis.lost]:
        yield BarChart(
            name="lost-efficiency",
            title="efficiency lost (points)",
            caption="Shared out by how much each part of the step has grown since the baseline.",
            bars=losses,
            mark="stack",
            parts=_COLOURS,
        )


def _stack(row: MeasuredCell, parts: dict[StepPart, float]) -> Bar:
    total = sum(parts.values())
    return Bar(row.id, row.label, figures.number(total), Estimate(total), values=[parts[p] for p in _STACKED])
