"""A bar for each cell, with its interval and its single runs."""

from collections.abc import Iterator

from trainmark.report.plots.style import INK, MOST_ROWS, Drawing, figure_of, listed, row_chart
from trainmark.schema import wording
from trainmark.schema.analysis import Section

_MOST_METRICS = 4
_EXTREMES = 10


def draw(section: Section) -> Iterator[Drawing]:
    for metric in section.main_metrics[:_MOST_METRICS]:
        yield compare(section, metric)


def compare(section: Section, metric: str) -> Drawing:
    measured = [row for row in section.rows if metric in row.estimates]
    rows, heading, remark = measured, wording.heading(metric, section), ""
    if len(rows) > MOST_ROWS:
        ranked = sorted(measured, key=lambda row: -row.estimates[metric].value)
        rows = ranked[:_EXTREMES] + ranked[-_EXTREMES:]
        remark = f" These are the {_EXTREMES} highest and the {_EXTREMES} lowest of {len(measured)} cells."
    names, values = [row.label for row in rows], [wording.figure(row, metric) for row in rows]
    axes = row_chart(names, heading, values)
    for position, row in enumerate(rows):
        estimate, samples = row.estimates[metric], list(row.samples.get(metric, {}).values())
        axes.barh(position, estimate.value, height=0.68, color=row.colour, alpha=0.55)
        axes.plot(samples, [position] * len(samples), "o", color=INK, markersize=3)
        if estimate.low is not None and estimate.high is not None:
            axes.plot(
                [estimate.low, estimate.high], [position] * 2, "|-", color=INK, linewidth=1, markersize=7
            )
    if remark:
        axes.axhline(_EXTREMES - 0.5, color=INK, linestyle=":", linewidth=1)
    if all(row.estimates[metric].value >= 0 for row in rows):
        axes.set_xlim(left=0)
    caption = f"Mean {heading} with its 95% interval; dots are single runs.{remark}"
    return Drawing(
        f"{metric}-comparison", figure_of(axes), caption, f"Bars of {heading}. {listed(names, values)}"
    )
