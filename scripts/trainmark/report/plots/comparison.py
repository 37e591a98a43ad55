"""Plots a bar for each cell, with its interval and its single runs."""

from collections.abc import Iterator

from trainmark.analysis.result import Section
from trainmark.report.charts import Bar, BarChart, Chart, fails_a_check, work_of
from trainmark.report.colours import Looks
from trainmark.report.columns import shown_metrics
from trainmark.report.sentences import figures, wording

_MOST_METRICS = 4


def charts(section: Section, looks: Looks) -> Iterator[Chart]:
    for metric in shown_metrics(section)[:_MOST_METRICS]:
        yield compare(section, looks, metric)


def compare(section: Section, looks: Looks, metric: str) -> BarChart:
    rows = [row for row in section.rows if metric in row.estimates]
    bars = [
        Bar(
            row.id,
            row.label,
            figures.figure(row, metric),
            row.estimates[metric],
            looks[row].colour,
            row.values(metric),
            work_of(row),
            has_failed=fails_a_check(row, metric),
        )
        for row in rows
    ]
    has_repeats = any(len(bar.values) > 1 for bar in bars)
    return BarChart(
        name=f"{metric}-comparison",
        title=wording.heading(metric, section),
        caption="Means with their 95% intervals; dots are single runs." if has_repeats else "Single runs.",
        bars=bars,
        better=rows[0].better(metric),
    )
