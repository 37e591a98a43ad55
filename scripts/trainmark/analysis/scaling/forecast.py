"""Answers a benchmark's `forecast`, or says why it cannot."""

from collections.abc import Iterator

from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.result import Section
from trainmark.analysis.scaling.extrapolation import Point, throughput_at
from trainmark.analysis.scaling.forecast_result import Forecast
from trainmark.config.metrics.units import per_second
from trainmark.schema.plan import ForecastRequest

_FEWEST_COUNTS = 3
_FURTHEST = 16
_LARGEST_NODE = 16
_FALLEN = 0.95


def forecasts(section: Section) -> tuple[list[Forecast], list[str]]:
    """With the refusals."""
    if not (request := section.rows[0].planned.forecast):
        return [], []
    found, refusals = [], []
    for series in _with_single_cells(section):
        # Of two cells with the same workers, that on more nodes is more like a larger job.
        members = list({cell.workers: cell for cell in series}.values())
        name = f" for {series[0].series_label}" if series[0].series_label else ""
        for workers in request.workers:
            if reason := _refusal(members, workers):
                refusals.append(f"No forecast{name}: {reason}.")
            else:
                found.append(_forecast(members, workers, request))
    return found, list(dict.fromkeys(refusals))


def _with_single_cells(section: Section) -> Iterator[list[MeasuredCell]]:
    yield from section.series
    named = {series[0].series_label for series in section.series}
    yield from ([row] for row in section.rows if row.series_label not in named)


def _refusal(series: list[MeasuredCell], workers: int) -> str:
    largest = series[-1]
    if largest.is_stale:
        return "its results are stale. Measure them again"
    if len(series) < _FEWEST_COUNTS:
        return (
            f"it needs the throughput of at least {_FEWEST_COUNTS} worker counts that ran on the same "
            "hardware and were not oversubscribed. Measure more, as in: workers: [1, 2, 4]"
        )
    if largest.better("throughput") == "lower":
        return "its throughput is a time. Give a metric `throughput` that is a rate"
    if workers > _FURTHEST * largest.workers:
        return (
            f"{workers} workers are over {_FURTHEST} times the {largest.workers} that were measured. "
            f"Ask for at most {_FURTHEST * largest.workers}, or measure more workers"
        )
    best = max(series, key=lambda cell: cell.estimates["throughput"].value)
    if workers > largest.workers and _point(largest).throughput < _FALLEN * _point(best).throughput:
        return (
            f"throughput is highest at {best.workers} workers and lower at {largest.workers}, so nothing "
            "says that more would help. Find the cause with: profile: breakdown"
        )
    if workers < series[0].workers:
        return f"the smallest measured count is {series[0].workers}, and {workers} is below it. Measure that"
    if 0 < (batch := largest.settings.global_batch_size) < workers:
        return f"{workers} workers cannot share a global batch of {batch}. Ask for fewer"
    return ""


def _forecast(series: list[MeasuredCell], workers: int, request: ForecastRequest) -> Forecast:
    points, is_strong = list(map(_point, series)), bool(series[0].settings.global_batch_size)
    value, low, high = throughput_at(workers, points, is_strong)
    nearest = min(series, key=lambda cell: max(cell.workers / workers, workers / cell.workers))
    measured = nearest.estimates["throughput"]
    below, above = (margin / measured.value for margin in measured.margins)
    to_seconds = per_second(nearest.units["throughput"])
    hours = request.samples / (value * to_seconds) / 3600 if request.samples and to_seconds else None
    warnings = [_about_nodes(series[-1], workers)]
    if request.samples and not to_seconds:
        warnings.append(f"It has no hours, since {nearest.units['throughput']} is no total rate over time.")
    if survivors := next((cell.survivors for cell in series if cell.survivors), ""):
        warnings.append(f"It rests on a cell with {survivors}.")
    return Forecast(
        series,
        workers,
        value,
        low * (1 - below),
        high * (1 + above),
        hours,
        cost=hours * workers * request.price if hours and request.price else None,
        assumption=_assumption(points, workers, is_strong),
        warning=" ".join(filter(None, warnings)),
    )


def _point(cell: MeasuredCell) -> Point:
    parts = cell.diagnosis.parts if cell.diagnosis else {}
    overhead = (parts["communication"] + parts["waiting"]) / sum(parts.values()) if parts else None
    return Point(cell.workers, cell.estimates["throughput"].value, overhead)


def _assumption(points: list[Point], workers: int, is_strong: bool) -> str:
    if workers in (point.workers for point in points):
        return "This count was measured."
    if workers < points[-1].workers:
        return "It assumes an efficiency between those of the measured counts on either side."
    batch = "the same global batch" if is_strong else "the same batch per worker"
    if all(point.overhead is not None for point in points):
        trend = "a step's communication and waiting go on growing by as much with each doubling"
    else:
        trend = f"each {'worker' if is_strong else 'doubling'} goes on adding as much to a sample's cost"
    return (
        f"It assumes {batch}, and that {trend} as from {points[0].workers} to {points[-1].workers} workers."
    )


def _about_nodes(largest: MeasuredCell, workers: int) -> str:
    if largest.settings.nodes > 1 or workers <= largest.workers:
        return ""
    risk = "The network between nodes can cost more than the range allows, so measure two nodes."
    if largest.planned.files and "nodes" not in largest.planned.columns:
        may_be_one = largest.workers <= _LARGEST_NODE
        return f"The logs may all come from one node. {risk}" if may_be_one else ""
    # The machine that measured may have room for them, but the one that the forecast is for is not known.
    return f"All counts were measured on one node, and {workers} workers may need several. {risk}"
