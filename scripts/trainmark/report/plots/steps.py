"""Plots how single steps spread within a run."""

import statistics
from collections.abc import Iterator

from trainmark.analysis.result import Section
from trainmark.analysis.stats.estimate import Estimate
from trainmark.report.charts import Bar, BarChart, Chart, work_of
from trainmark.report.colours import Looks
from trainmark.report.sentences import figures


def charts(section: Section, looks: Looks) -> Iterator[Chart]:
    bars = []
    for row in section.rows:
        runs = [run.timeline.step_times for run in row.runs if run.repeat in row.counted]
        if runs and all(runs):
            low, first, middle, third, high = (
                statistics.median(run[percent] for run in runs) for percent in (5, 25, 50, 75, 95)
            )
            whiskers, text = Estimate(middle, low, high), figures.number(middle)
            bars.append(
                Bar(row.id, row.label, text, whiskers, looks[row].colour, [first, third], work_of(row))
            )
    if bars:
        yield BarChart(
            name="step-times",
            title="time of a single step on the first worker (ms)",
            caption="The median, the middle half, and the 5th to 95th percentile.",
            bars=bars,
            mark="box",
        )
