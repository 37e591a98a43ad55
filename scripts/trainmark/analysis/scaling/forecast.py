"""Answers a benchmark's `forecast`, or says why it cannot."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from trainmark.analysis.measured_cell import MeasuredCell, StepPart
from trainmark.analysis.scaling.extrapolation import Point, throughput_at
from trainmark.config.metrics.units import per_second
from trainmark.messages.analysis import ForecastRefusal, ForecastWarning
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.plan import ForecastRequest
from trainmark.workloads import workload_of

_FEWEST_COUNTS = 3
# A forecast reaches at most this many times the workers that were measured.
_FURTHEST = 16
# More workers than this are taken to have run on several nodes.
_LARGEST_NODE = 16
# Below this share of its peak, throughput has clearly fallen.
_FALLEN = 0.95


class Basis(Enum):
    """How a forecast follows from the measured worker counts."""

    MEASURED = auto()
    INTERPOLATED = auto()
    TREND_OF_OVERHEAD = auto()
    TREND_OF_COST = auto()


@dataclass(frozen=True)
class Forecast:
    """Throughput at a worker count that need not have been measured."""

    # The measured cells that it rests on, fewest workers first.
    series: list[MeasuredCell]
    workers: int
    throughput: float
    low: float
    high: float
    # At `throughput`, for the samples and the price that the config gives.
    hours: float | None
    cost: float | None
    basis: Basis
    warnings: list[Diagnostic]

    @property
    def largest(self) -> MeasuredCell:
        return self.series[-1]

    @property
    def start(self) -> MeasuredCell:
        """Return the measured cell that it continues: the largest with no more workers."""
        return next(cell for cell in reversed(self.series) if cell.workers <= self.workers)

    def range_of(self, amount: float | None) -> tuple[float | None, float | None]:
        """Return the least and the most of its hours or its cost, which fall as throughput rises."""
        if amount is None:
            return None, None
        work = amount * self.throughput
        return work / self.high, work / self.low if self.low > 0 else None


class RefusedForecast(NamedTuple):
    series_label: str
    reason: Diagnostic
    # The counts that it is about. It is empty if they are all that were asked for.
    workers: list[int]


def forecasts(
    cells: list[MeasuredCell], all_series: list[list[MeasuredCell]]
) -> tuple[list[Forecast], list[RefusedForecast]]:
    """Return the forecasts that one benchmark asks for, and the refusals of those that cannot be made."""
    if not (request := cells[0].planned.forecast):
        return [], []
    found, refusals = [], []
    in_a_series = {series[0].series_label for series in all_series}
    for series in [*all_series, *([cell] for cell in cells if cell.series_label not in in_a_series)]:
        # Of two cells with the same workers, that on more nodes is more like a larger job.
        members = list({cell.workers: cell for cell in series}.values())
        refused = defaultdict(list)
        for workers in request.workers:
            if reason := _refusal(members, workers):
                refused[reason].append(workers)
            else:
                found.append(_forecast(members, workers, request))
        for reason, counts in refused.items():
            some = counts if len(counts) < len(request.workers) else []
            if (refusal := RefusedForecast(series[0].series_label, reason, some)) not in refusals:
                refusals.append(refusal)
    return found, refusals


def _refusal(series: list[MeasuredCell], workers: int) -> Diagnostic | None:
    largest = series[-1]
    if largest.is_stale:
        return ForecastRefusal.FORECAST_FROM_STALE()
    if len(series) < _FEWEST_COUNTS:
        return ForecastRefusal.FORECAST_FROM_FEW_COUNTS(least=_FEWEST_COUNTS)
    if largest.better("throughput") == "lower":
        return ForecastRefusal.FORECAST_OF_A_TIME()
    if workers > (most := _FURTHEST * largest.workers):
        return ForecastRefusal.FORECAST_TOO_FAR(
            workers=workers, factor=_FURTHEST, measured=largest.workers, most=most
        )
    best = max(series, key=lambda cell: cell.estimates["throughput"].value)
    if workers > largest.workers and _point(largest).throughput < _FALLEN * _point(best).throughput:
        return ForecastRefusal.FORECAST_PAST_THE_PEAK(best=best.workers, largest=largest.workers)
    for below, above in pairwise(map(_point, series)):
        # The fall may come before this count or after it, so that it may be the fastest or the slowest.
        if below.workers < workers < above.workers and above.throughput < _FALLEN * below.throughput:
            return ForecastRefusal.FORECAST_WITHIN_A_FALL(below=below.workers, above=above.workers)
    if workers < series[0].workers:
        return ForecastRefusal.FORECAST_BELOW_MEASURED(smallest=series[0].workers, workers=workers)
    if 0 < (batch := largest.settings.global_batch_size) < workers:
        return ForecastRefusal.FORECAST_BEYOND_THE_BATCH(workers=workers, batch=batch)
    return None


def _forecast(series: list[MeasuredCell], workers: int, request: ForecastRequest) -> Forecast:
    points, is_strong = list(map(_point, series)), bool(series[0].settings.global_batch_size)
    value, low, high = throughput_at(workers, points, is_strong)
    nearest = min(series, key=lambda cell: max(cell.workers / workers, workers / cell.workers))
    measured = nearest.estimates["throughput"]
    below, above = (margin / measured.value for margin in measured.margins)
    to_seconds = per_second(nearest.units["throughput"])
    hours = request.samples / (value * to_seconds) / 3600 if request.samples and to_seconds else None
    warnings = list(_about_nodes(series[-1], workers))
    if request.samples and not to_seconds:
        warnings.append(ForecastWarning.FORECAST_WITHOUT_HOURS(unit=nearest.units["throughput"]))
    if note := next((cell.partial_note for cell in series if cell.partial_note), ""):
        warnings.append(ForecastWarning.FORECAST_FROM_PARTIAL(share=note))
    return Forecast(
        series,
        workers,
        value,
        low * (1 - below),
        high * (1 + above),
        hours,
        cost=hours * workers * request.price if hours and request.price else None,
        basis=_basis(points, workers),
        warnings=warnings,
    )


def _point(cell: MeasuredCell) -> Point:
    parts = cell.diagnosis.parts if cell.diagnosis else {}
    overhead = (
        (parts[StepPart.COMMUNICATION] + parts[StepPart.WAITING]) / sum(parts.values()) if parts else None
    )
    return Point(cell.workers, cell.estimates["throughput"].value, overhead)


def _basis(points: list[Point], workers: int) -> Basis:
    if workers in (point.workers for point in points):
        return Basis.MEASURED
    if workers < points[-1].workers:
        return Basis.INTERPOLATED
    has_breakdown = all(point.overhead is not None for point in points)
    return Basis.TREND_OF_OVERHEAD if has_breakdown else Basis.TREND_OF_COST


def _about_nodes(largest: MeasuredCell, workers: int) -> Iterator[Diagnostic]:
    if largest.settings.nodes > 1 or workers <= largest.workers:
        return
    if workload_of(largest.planned).starts_runs or "nodes" in largest.planned.columns:
        # The machine that measured may have room for them, but the one that the forecast is for is not known.
        yield ForecastWarning.FORECAST_FROM_ONE_NODE(workers=workers)
    elif largest.workers <= _LARGEST_NODE:
        yield ForecastWarning.FORECAST_FROM_UNKNOWN_NODES()
