"""Plots each cell's stored results in the order of their measurement, on an axis of its own."""

from collections.abc import Iterator

from trainmark.analysis.result import History, Section
from trainmark.analysis.stats.estimate import Estimate
from trainmark.extract.result import PastResult
from trainmark.report.charts import Chart, Line, LineChart, Panel, Point
from trainmark.report.colours import Looks
from trainmark.report.sentences import wording
from trainmark.report.sentences.history import is_a_time, occasion
from trainmark.report.sentences.history_details import failure, quantity, result_id


def charts(section: Section, looks: Looks) -> Iterator[Chart]:
    """Yield a chart for the first metric, and for each other one in which something has changed."""
    watched = [each for each in section.watched_histories if each.has_a_past]
    failing = {outage.cell for outage in section.outages}
    watched.sort(key=lambda each: (each.cell not in failing, not each.has_worsened, not each.has_changed))
    for metric in section.watched_metrics:
        is_first = metric == section.watched_metrics[0]
        histories = [each for each in watched if each.metric == metric and (is_first or each.has_changed)]
        if not histories:
            continue
        heading, unit = wording.heading(metric, section), histories[0].results[-1].units[metric]
        # A benchmark without numbers today has no units.
        heading += f" ({unit})" if unit and metric not in section.units else ""
        several = " Each cell has its own axis, and those with a finding come first." if histories[1:] else ""
        lower = " It is a time, so lower is faster." if is_a_time(histories[0]) else ""
        yield LineChart(
            name="history" if is_first else f"{metric}-history",
            title=f"{heading} over time",
            caption=f"The same settings, with 95% intervals.{lower} An axis need not start at zero.{several}",
            x_label="",
            panels=[_panel(each, looks[each.cell].colour) for each in histories],
        )


def _panel(history: History, colour: str) -> Panel:
    cell = history.cell
    results = sorted([*history.results, *history.failures], key=lambda each: each.started)
    places = {id(result): x for x, result in enumerate(results)}

    def point(result: PastResult, estimate: Estimate, outcome: str) -> Point:
        text = f"{cell.label}, {occasion(result)}: {outcome}"
        return Point(places[id(result)], *estimate, cell.id, text, opens=result_id(cell, result))

    measured = [
        point(result, estimate, quantity(result, history.metric, estimate))
        for result, estimate in zip(history.results, history.estimates, strict=True)
    ]
    lines = [
        Line(measured, "", colour),
        Line(list(_level(history, measured)), "fitted level", style="plain"),
        Line(
            [point(each, Estimate(0), failure(each)) for each in history.failures], "failed", style="failed"
        ),
    ]
    return Panel(
        cell.label, [each for each in lines if each.points], ticks=_ticks(results), starts_at_zero=False
    )


def _level(history: History, measured: list[Point]) -> Iterator[Point]:
    steps = {step.position: step for step in history.steps}
    for position, (level, point) in enumerate(zip(history.level, measured, strict=False)):
        if step := steps.get(position):
            yield from (Point(point.x - 0.5, y, cell=point.cell) for y in (step.before, step.after))
        yield Point(point.x, level, cell=point.cell)


def _ticks(results: list[PastResult]) -> list[tuple[float, str]]:
    """Name each result by its date, and by its tag or else the versions that are not the same throughout."""
    versions = {pair for result in results for pair in result.software.items()}
    changing = {name for name, version in versions if results[-1].software.get(name) != version}
    ticks: list[tuple[float, str]] = []
    for x, result in enumerate(results):
        date = result.started[:10]
        name = result.tag or ", ".join(f"{n} {v}" for n, v in result.software.items() if n in changing)
        ticks.append((x, name if date in name else f"{date}\n{name}".strip()))
    return ticks
