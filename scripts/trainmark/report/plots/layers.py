"""Forward and backward time of each layer."""

from collections.abc import Iterator

from trainmark.report.plots.style import MOST_ROWS, PART_COLOURS, Drawing, figure_of, listed, row_chart, stack
from trainmark.schema.analysis import Section
from trainmark.schema.measured_cell import MeasuredCell
from trainmark.schema.wording import number

_MOST_PLOTS = 12


def draw(section: Section) -> Iterator[Drawing]:
    return map(_layers, [row for row in section.rows if row.layers][:_MOST_PLOTS])


def _layers(row: MeasuredCell) -> Drawing:
    slowest = sorted(row.layers, key=lambda layer: -layer.forward_time - layer.backward_time)[:MOST_ROWS]
    layers = sorted(slowest, key=lambda layer: layer.position)
    names = [f"{layer.layer} ({layer.type})" for layer in layers]
    values = [f"{number(layer.forward_time + layer.backward_time)} ms" for layer in layers]
    axes = row_chart(names, f"time for one batch of {row.planned.columns['batch_size']} (ms)", values, True)
    parts = {"forward": [x.forward_time for x in layers], "backward": [x.backward_time for x in layers]}
    stack(axes, parts, PART_COLOURS[2:0:-1])
    added = sum(layer.forward_time + layer.backward_time for layer in row.layers)
    whole = sum(row.estimates[name].value for name in ("forward_time", "backward_time"))
    shown = (
        f"The {len(layers)} slowest of {len(row.layers)} layers" if row.layers[MOST_ROWS:] else "The layers"
    )
    caption = (
        f"{shown} of {row.label}, each timed alone. All layers add up to {number(added)} ms; "
        f"the whole pass takes {number(whole)} ms."
    )
    return Drawing(f"{row.id}-layers", figure_of(axes), caption, f"Bars of time. {listed(names, values)}")
