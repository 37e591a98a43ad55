"""Plots learning curves against training time."""

from collections.abc import Iterator

from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.result import Section
from trainmark.analysis.stats.estimate import Estimate
from trainmark.extract.result import Timeline
from trainmark.report.charts import Chart, Line, LineChart, Panel, point_of
from trainmark.report.colours import Looks
from trainmark.report.sentences import wording
from trainmark.workloads import workload_of

_BY_PREFERENCE = ("validation_perplexity", "validation_accuracy", "validation_loss", "train_loss")
_MOST_POINTS, _MOST_CELLS = 100, 40


def charts(section: Section, looks: Looks) -> Iterator[Chart]:
    real = [row for row in section.rows if workload_of(row.planned).has_real_data]
    for metric in _BY_PREFERENCE:
        if rows := [row for row in real if any(len(curve) > 1 for curve in _curves(row, metric))]:
            lines = [line for row in rows[:_MOST_CELLS] for line in _lines(row, metric, looks)]
            more = f" These are the first {_MOST_CELLS} of {len(rows)} cells." if rows[_MOST_CELLS:] else ""
            yield LineChart(
                name="learning",
                title=wording.heading(metric, section),
                caption=f"Learning against time, with a line for each run.{more}",
                x_label="training time, without validation (s)",
                panels=[Panel("", lines)],
            )
            return


def _curves(row: MeasuredCell, metric: str) -> list[list[tuple[float, float]]]:
    def curve(timeline: Timeline) -> list[tuple[float, float]]:
        losses = [(end, loss) for end, *_, loss in timeline.intervals]
        return losses if metric == "train_loss" else timeline.validation.get(metric, [])

    return [found for run in row.runs if run.repeat in row.counted and (found := curve(run.timeline))]


def _lines(row: MeasuredCell, metric: str, looks: Looks) -> Iterator[Line]:
    for curve in _curves(row, metric):
        thinned = curve[:: -(1 + len(curve) // _MOST_POINTS)][::-1]  # from the end, which must stay
        points = [point_of(row, metric, x, Estimate(y), f"{y:.4g} after {x:.4g} s") for x, y in thinned]
        yield Line(points, row.label, looks[row].colour)
