"""Puts a benchmark's forecasts into words."""

from collections.abc import Iterator

from trainmark.analysis.result import Section
from trainmark.analysis.scaling.forecast import Basis, Forecast
from trainmark.report.sentences.figures import rough


def forecast_findings(section: Section) -> Iterator[str]:
    yield from map(_forecast, section.forecasts)
    for label, reason in section.forecast_refusals:
        yield f"No forecast{_for_series(label)}: {reason}."


def _for_series(label: str) -> str:
    return f" for {label}" if label else ""


def _forecast(forecast: Forecast) -> str:
    cell = forecast.largest
    request, unit = cell.planned.forecast, cell.units["throughput"]
    rate = f"{rough(forecast.throughput)} {unit}".strip()
    sentences = [
        f"Forecast{_for_series(cell.series_label)} on {forecast.workers:,} workers: about {rate}, "
        f"in a range of {rough(forecast.low)} to {rough(forecast.high)}."
    ]
    if forecast.hours and request and request.samples:
        work = f"{request.samples:,.0f} {unit.partition('/')[0] if '/' in unit else 'samples'}"
        cost = f", and cost about {_with_range(forecast.cost, forecast)}" if forecast.cost else ""
        sentences.append(f"{work} would take about {_with_range(forecast.hours, forecast, ' hours')}{cost}.")
    return " ".join([*sentences, _assumption(forecast), *map(str, forecast.warnings)])


def _with_range(amount: float, forecast: Forecast, unit: str = "") -> str:
    """Give an amount that falls as throughput rises, with the range that follows from the forecast's."""
    least = rough(amount * forecast.throughput / forecast.high)
    most = forecast.low and rough(amount * forecast.throughput / forecast.low)
    return f"{rough(amount)}{unit} ({f'{least} to {most}' if most else f'at least {least}'})"


def _assumption(forecast: Forecast) -> str:
    if forecast.basis is Basis.MEASURED:
        return "This count was measured."
    if forecast.basis is Basis.INTERPOLATED:
        return "It assumes an efficiency between those of the measured counts on either side."
    smallest = forecast.series[0]
    is_strong = smallest.settings.global_batch_size
    batch = "the same global batch" if is_strong else "the same batch per worker"
    if forecast.basis is Basis.TREND_OF_OVERHEAD:
        trend = "a step's communication and waiting go on growing by as much with each doubling"
    else:
        trend = f"each {'worker' if is_strong else 'doubling'} goes on adding as much to a sample's cost"
    counts = f"from {smallest.workers} to {forecast.largest.workers} workers"
    return f"It assumes {batch}, and that {trend} as {counts}."
