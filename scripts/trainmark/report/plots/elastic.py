"""Plots throughput over time, for runs that lose or gain a worker."""

from collections.abc import Iterator

from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.result import Section
from trainmark.report.charts import Chart, Line, LineChart, Panel, Point
from trainmark.report.colours import Looks

_MOST_PLOTS = 8


def charts(section: Section, looks: Looks) -> Iterator[Chart]:
    for row in [row for row in section.rows if "recovery_time" in row.estimates][:_MOST_PLOTS]:
        run = next(run for run in row.runs if run.repeat in row.counted)
        rates, workers = [], []
        for end, length in run.timeline.recoveries:
            rates.append(Line(_level(row, end, length, 0), "recovery", style="span"))
            workers.append(rates[-1])
        for end, length, speed, count, _ in run.timeline.intervals:
            rates.append(Line(_level(row, end, length, speed), colour=looks[row].colour, style="plain"))
            workers.append(Line(_level(row, end, length, count), style="plain"))
        yield LineChart(
            name=f"{row.id}-elastic",
            title=f"throughput over time: {row.label}",
            caption=f"Repeat {run.repeat}. A gap before a recovery is steps that were lost.",
            x_label="training time (s)",
            panels=[Panel("total throughput (samples/s)", rates), Panel("workers", workers)],
        )


def _level(row: MeasuredCell, end: float, length: float, value: float) -> list[Point]:
    return [Point(end - length, value, cell=row.id), Point(end, value, cell=row.id)]
