"""Plots the forward and backward time of each layer."""

from collections.abc import Iterator

from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.result import Section
from trainmark.analysis.stats.estimate import Estimate
from trainmark.report.charts import MOST_BARS, Bar, BarChart, Chart
from trainmark.report.colours import PART_COLOURS, Looks
from trainmark.report.sentences import figures

_MOST_PLOTS = 12


def charts(section: Section, _looks: Looks) -> Iterator[Chart]:
    return map(_layers, [row for row in section.rows if row.layers][:_MOST_PLOTS])


def _layers(row: MeasuredCell) -> BarChart:
    slowest = sorted(row.layers, key=lambda layer: -layer.forward_time - layer.backward_time)[:MOST_BARS]
    bars = []
    for layer in sorted(slowest, key=lambda layer: layer.position):
        times, name = [layer.forward_time, layer.backward_time], f"{layer.layer} ({layer.type})"
        bars.append(Bar(row.id, name, figures.number(sum(times)), Estimate(sum(times)), values=times))
    added = sum(layer.forward_time + layer.backward_time for layer in row.layers)
    whole = sum(row.estimates[name].value for name in ("forward_time", "backward_time"))
    shown = f"The {len(bars)} slowest of {len(row.layers)} layers" if row.layers[MOST_BARS:] else "The layers"
    return BarChart(
        name=f"{row.id}-layers",
        title=f"time for one batch of {row.planned.columns['batch_size']} (ms)",
        caption=f"{shown} of {row.label}, each timed alone. All layers add up to {figures.number(added)} ms; "
        f"the whole pass takes {figures.number(whole)} ms.",
        bars=bars,
        mark="stack",
        parts={"forward": PART_COLOURS[2], "backward": PART_COLOURS[1]},
    )
