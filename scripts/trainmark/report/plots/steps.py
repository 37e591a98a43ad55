"""How single steps spread within a run."""

import statistics
from collections.abc import Iterator

from trainmark.report.plots.style import INK, MOST_ROWS, Drawing, figure_of, first_of, listed, row_chart
from trainmark.schema.analysis import Section
from trainmark.schema.wording import number


def draw(section: Section) -> Iterator[Drawing]:
    boxes = []
    for row in section.rows:
        runs = [run.timeline.step_times for run in row.runs if run.repeat in row.counted]
        if runs and all(runs):
            boxes.append((row, [statistics.median(run[p] for run in runs) for p in (5, 25, 50, 75, 95)]))
    if not (shown := boxes[:MOST_ROWS]):
        return
    names, values = [row.label for row, _ in shown], [f"{number(times[2])} ms" for _, times in shown]
    axes = row_chart(names, "time of a single step on the first worker (ms)", values)
    for position, (row, (low, first, middle, third, high)) in enumerate(shown):
        axes.plot([low, high], [position] * 2, color=INK, linewidth=1)
        axes.barh(position, third - first, left=first, height=0.6, color=row.colour, zorder=2)
        axes.vlines(middle, position - 0.3, position + 0.3, color=INK, linewidth=1.2)
    axes.set_xlim(0, 1.05 * max(times[-1] for _, times in shown))
    caption = "Step times: the median, the middle half, and the 5th to 95th percentile."
    caption += first_of(len(shown), len(boxes))
    yield Drawing("step-times", figure_of(axes), caption, f"Median step times. {listed(names, values)}")
