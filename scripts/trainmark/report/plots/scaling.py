"""Plots speedup and efficiency over workers. With many series, each model gets a small plot."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.result import Section
from trainmark.analysis.scaling.forecast import Basis, Forecast
from trainmark.analysis.stats.estimate import Estimate
from trainmark.report.charts import Chart, Line, LineChart, Panel, Point, point_of, work_of
from trainmark.report.colours import Looks, is_split_by_work
from trainmark.report.sentences import figures, wording
from trainmark.report.sentences.forecast_details import forecast_id

Series = list[MeasuredCell]
# Beyond this ratio of the most workers to the fewest, their axis is logarithmic.
_WIDEST_LINEAR = 8


def charts(section: Section, looks: Looks) -> Iterator[Chart]:
    if not section.series:
        return
    counts = sorted(
        {each.workers for each in chain(*section.series)} | {f.workers for f in section.forecasts}
    )
    is_log = counts[-1] > _WIDEST_LINEAR * counts[0]
    devices = {series[0].settings.device for series in section.series}
    chart = LineChart(
        name="scaling",
        title="scaling",
        caption=_caption(section),
        x_label="GPUs" if devices == {"gpu"} else "CPU workers" if devices == {"cpu"} else "workers",
        panels=[],
        ticks=[(count, f"{count:,}") for count in counts],
        has_log_x=is_log,
    )

    def panel(title: str, members: list[Series], metric: str) -> Panel:
        lines = [*_lines(section, members, metric, looks), *_ideal(members, metric, counts)]
        # On a linear axis, the fewest workers would lie on the floor.
        return Panel(title, lines, has_log_y=is_log and metric != "scaling_efficiency")

    if not is_split_by_work(section):
        metrics = ("speedup", "scaling_efficiency")
        yield replace(chart, panels=[panel(wording.heading(m, section), section.series, m) for m in metrics])
        return
    by_work = defaultdict(list)
    for series in section.series:
        by_work[work_of(series[0])].append(series)
    checked = {check.bound.metric for check in section.checks}
    for metric in ("scaling_efficiency", "throughput", *checked & {"speedup"}):
        is_first = metric == "scaling_efficiency"
        yield replace(
            chart,
            name="scaling" if is_first else f"{metric}-scaling",
            title=wording.heading(metric, section),
            caption=chart.caption if is_first else "Means with their 95% intervals.",
            panels=[panel(work, members, metric) for work, members in by_work.items()],
            shares_y=metric != "throughput",
        )


def _caption(section: Section) -> str:
    sentences = ["With 95% intervals.", wording.scaling_method(section)]
    if partial := [row.label for series in section.series for row in series if row.partial_note]:
        more = f"; and {len(partial) - 3} more" if partial[3:] else ""
        sentences.append(f"It rests on partial results: {'; '.join(partial[:3])}{more}.")
    if section.forecasts:
        sentences.append("Dashes with a band are a forecast with its range, and no measurement.")
    return " ".join(sentences)


def _lines(section: Section, members: list[Series], metric: str, looks: Looks) -> Iterator[Line]:
    bases = wording.base_notes(section)
    for series in members:
        label, colour = looks[series[0]]
        label = " ".join(filter(None, [label, bases.get((series[0], metric))]))
        points = [
            point_of(r, metric, r.workers, r.estimates[metric], figures.figure(r, metric)) for r in series
        ]
        yield Line(points, label or "measured", colour)
        for row in series:
            if forecasts := [
                f for f in section.forecasts if f.start is row and f.basis is not Basis.MEASURED
            ]:
                yield Line(_forecast(row, forecasts, metric), "forecast", colour, style="forecast")
    # A bound reaches as far as the cells that are held against it.
    reach = defaultdict(set)
    for series in members:
        for row in series[1:] if metric != "throughput" else series:
            for bound in (each for each in row.planned.checks if each.metric == metric):
                for word, limit in bound.limits.items():
                    reach[word, limit].add(row.workers)
    for (word, limit), counts in reach.items():
        label = f"check: at {word} {figures.as_written(limit)}"
        yield Line([Point(x, limit) for x in sorted(counts)], label, style="bound")


def _ideal(members: list[Series], metric: str, counts: list[int]) -> Iterator[Line]:
    if metric == "scaling_efficiency":
        yield Line([Point(count, 100) for count in counts], "ideal", style="guide")
    elif metric == "speedup":
        for base in sorted({series[0].workers for series in members}):
            yield Line([Point(x, x / base) for x in counts if x >= base], "ideal", style="guide")


def _forecast(cell: MeasuredCell, forecasts: list[Forecast], metric: str) -> list[Point]:
    """Continue a series from a cell, scaled to that cell's figure, which may be a paired ratio."""
    start = cell.estimates[metric].value
    points = [Point(cell.workers, start, start, start, cell.id)]
    for each in sorted(forecasts, key=lambda forecast: forecast.workers):
        factor = start / cell.estimates["throughput"].value
        if metric == "scaling_efficiency":
            factor *= cell.workers / each.workers
        estimate = Estimate(each.throughput, each.low, each.high).times(factor)
        text = f"forecast for {each.workers:,} workers: about {figures.rough(estimate.value)}"
        points.append(Point(each.workers, *estimate, cell.id, text, opens=forecast_id(each)))
    return points
