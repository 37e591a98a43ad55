"""Throughput over time, for runs that lose or gain a worker."""

from collections.abc import Iterator

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from trainmark.report.plots.style import INK, NEUTRAL, WIDTH, Drawing, listed
from trainmark.schema import wording
from trainmark.schema.analysis import Section

_MOST_PLOTS = 8
_FIGURES = ("throughput_before", "throughput_after", "recovery_time", "lost_steps")


def draw(section: Section) -> Iterator[Drawing]:
    for row in [row for row in section.rows if "recovery_time" in row.estimates][:_MOST_PLOTS]:
        run = next(run for run in row.runs if run.repeat in row.counted)
        figure = Figure(figsize=(WIDTH, 3.4))
        rates, workers = figure.subplots(2, 1, sharex=True, height_ratios=[3, 1])
        ends, lengths, speeds, counts, _ = zip(*run.timeline.stretches, strict=True)
        starts = [end - length for end, length in zip(ends, lengths, strict=True)]
        rates.hlines(speeds, starts, ends, color=row.colour, linewidth=2.5)
        workers.hlines(counts, starts, ends, color=INK, linewidth=2)
        for axes in (rates, workers):
            for end, length in run.timeline.recoveries:
                span = axes.axvspan(end - length, end, color=NEUTRAL, alpha=0.2, linewidth=0)
            axes.grid(axis="y")
        figure.legend([span], ["recovery"], loc="outside upper right")
        rates.set(ylim=(0, 1.1 * max(speeds)), ylabel="total throughput\n(samples/s)")
        workers.set(xlim=(0, None), ylim=(0, max(counts) + 0.5), ylabel="workers", xlabel="training time (s)")
        workers.yaxis.set_major_locator(MaxNLocator(3, integer=True))
        figure.align_ylabels()
        shown = [metric for metric in _FIGURES if metric in row.estimates]
        figures = listed(
            [wording.heading(m, section) for m in shown], [wording.figure(row, m) for m in shown]
        )
        caption = f"{row.label}, repeat {run.repeat}. A gap before a recovery is steps that were lost."
        yield Drawing(f"{row.id}-elastic", figure, caption, f"Throughput over time. {figures}")
