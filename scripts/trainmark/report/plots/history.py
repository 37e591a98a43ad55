"""Plots the same settings under several tags or software versions, in the order of their measurement."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from trainmark.analysis.result import History, Section
from trainmark.extract.result import PastResult
from trainmark.report.charts import MOST_IN_A_LEGEND, Chart, Line, LineChart, Panel, Point, point_of
from trainmark.report.colours import Looks
from trainmark.report.sentences import figures, wording


def charts(section: Section, looks: Looks) -> Iterator[Chart]:
    metric = (section.main_metrics or ["throughput"])[0]
    histories = [
        each for each in section.history if each.metric == metric and each.is_current and each.results[1:]
    ]
    # Those with a step are what the reader is looking for.
    shown = sorted(histories, key=lambda each: not (each.steps or each.latest))[:MOST_IN_A_LEGEND]
    results = sorted((past for each in shown for past in each.results), key=lambda past: past.started)
    occasions, seen = {}, Counter[tuple[str, str]]()
    for past, name in zip(results, _occasions(results), strict=True):
        seen[key := (past.planned_cell, name)] += 1  # more than once, if its inputs changed under one tag
        occasions[id(past)] = name if seen[key] == 1 else f"{name} ({seen[key]})"
    dates: dict[str, str] = {}
    for past in results:
        dates.setdefault(occasions[id(past)], past.started[:10])
    if len(order := list(dates)) < 2:
        return
    lines: list[Line] = []
    for history in shown:
        places = [order.index(occasions[id(past)]) for past in history.results]
        lines += _lines(history, places, order, looks[history.cell].colour)
    more = f" These are {len(shown)} of {len(histories)} cells; history.csv has all."
    yield LineChart(
        name="history",
        title=f"{wording.heading(metric, section)} over time",
        caption=f"The same settings, with 95% intervals.{more if histories[len(shown) :] else ''}",
        x_label="",
        panels=[Panel("", lines)],
        ticks=[
            (x, name if dates[name] in name else f"{dates[name]}\n{name}") for x, name in enumerate(order)
        ],
    )


def _lines(history: History, places: list[int], occasions: list[str], colour: str) -> Iterator[Line]:
    row = history.cell
    own = sorted(zip(places, history.estimates, strict=True), key=lambda pair: pair[0])
    points = [point_of(row, x, y, f"{figures.with_interval(y)} under {occasions[x]}") for x, y in own]
    yield Line(points, row.label, colour)
    if history.steps:
        ends = [places[0], *(places[step.position] - 0.5 for step in history.steps), places[-1]]
        levels = [history.steps[0].before, *(step.after for step in history.steps)]
        corners = [Point(x, y, cell=row.id) for xs, y in zip(pairwise(ends), levels, strict=True) for x in xs]
        yield Line(corners, "level", style="plain")


def _occasions(results: list[PastResult]) -> list[str]:
    """Name each result by its tag, and by those versions that are not the same throughout."""
    versions = Counter(name for name, _ in {pair for past in results for pair in past.software.items()})
    changing = {name for name, count in versions.items() if count > 1}
    return [
        ", ".join(filter(None, [past.tag, *(f"{n} {v}" for n, v in past.software.items() if n in changing)]))
        or "no tag"
        for past in results
    ]
