"""Learning curves against training time."""

from collections.abc import Iterator

from trainmark.report.plots.style import (
    MARKERS,
    Drawing,
    figure_of,
    first_of,
    legend_below,
    line_chart,
    listed,
)
from trainmark.schema import wording
from trainmark.schema.analysis import Section
from trainmark.schema.extraction import Timeline
from trainmark.schema.measured_cell import MeasuredCell

_BY_PREFERENCE = ("validation_perplexity", "validation_accuracy", "validation_loss", "train_loss")
_MOST_MARKERS = 20


def draw(section: Section) -> Iterator[Drawing]:
    real = [row for row in section.rows if (own := row.planned.spec.training) and not own.is_synthetic]
    for metric in _BY_PREFERENCE:
        if rows := [row for row in real if any(len(curve) > 1 for curve in _curves(row, metric))]:
            yield _learning(section, rows, metric)
            return


def _curves(row: MeasuredCell, metric: str) -> list[list[tuple[float, float]]]:
    def curve(timeline: Timeline) -> list[tuple[float, float]]:
        losses = [(end, loss) for end, *_, loss in timeline.stretches]
        return losses if metric == "train_loss" else timeline.validation.get(metric, [])

    return [found for run in row.runs if run.repeat in row.counted and (found := curve(run.timeline))]


def _learning(section: Section, rows: list[MeasuredCell], metric: str) -> Drawing:
    shown, handles = rows[: len(MARKERS)], []
    axes = line_chart(len(shown), "training time, without validation (s)", wording.heading(metric, section))
    for row, marker in zip(shown, MARKERS, strict=False):
        for curve in _curves(row, metric):
            every = 1 + len(curve) // _MOST_MARKERS
            (line,) = axes.plot(
                *zip(*curve, strict=True), color=row.colour, marker=marker, markevery=every, linewidth=1
            )
        handles.append(line)
    axes.set_xlim(left=0)
    names = [row.label for row in shown]
    legend_below(axes, names, handles)
    ends = ["{1:.4g} after {0:.4g} s".format(*_curves(row, metric)[0][-1]) for row in shown]
    caption = f"Learning against time, with a line for each run.{first_of(len(shown), len(rows))}"
    return Drawing(
        "learning", figure_of(axes), caption, f"Curves of {wording.title(metric)}. {listed(names, ends)}"
    )
