"""Puts a benchmark's forecasts into words."""

from collections.abc import Iterator

from trainmark.analysis.result import Section
from trainmark.analysis.scaling.forecast import Basis, Forecast
from trainmark.analysis.stats.estimate import Estimate
from trainmark.report.finding import Finding
from trainmark.report.sentences.figures import rough


def forecast_findings(section: Section) -> Iterator[Finding]:
    yield from (Finding(_forecast(each)) for each in section.forecasts)
    for label, reason, workers in section.forecast_refusals:
        counts = f" on {' or '.join(f'{count:,}' for count in workers)} workers" if workers else ""
        yield Finding(f"No forecast{_for_series(label)}{counts}: {reason}.")


def _for_series(label: str) -> str:
    return f" for {label}" if label else ""


def _forecast(forecast: Forecast) -> str:
    cell = forecast.largest
    rate = f"{rough(forecast.throughput)} {cell.units['throughput']}".strip()
    sentences = [
        f"Forecast{_for_series(cell.series_label)} on {forecast.workers:,} workers: about {rate}, "
        f"in a range of {rough(forecast.low)} to {rough(forecast.high)}."
    ]
    if forecast.hours:
        cost = f", and cost about {with_range(forecast.cost, rate_of(forecast))}" if forecast.cost else ""
        hours = with_range(forecast.hours, rate_of(forecast), " hours")
        sentences.append(f"{work_of(forecast)} would take about {hours}{cost}.")
    return " ".join([*sentences, *caveats(forecast)])


def work_of(forecast: Forecast) -> str:
    """Name what its hours are for, in the unit that the throughput counts."""
    request, unit = forecast.largest.planned.forecast, forecast.largest.units["throughput"]
    assert request and request.samples
    return f"{request.samples:,.0f} {unit.partition('/')[0] if '/' in unit else 'samples'}"


def caveats(forecast: Forecast) -> list[str]:
    return [_assumption(forecast), *map(str, forecast.warnings)]


def rate_of(forecast: Forecast) -> Estimate:
    return Estimate(forecast.throughput, forecast.low, forecast.high)


def with_range(amount: float, rate: Estimate, unit: str = "") -> str:
    """Give an amount that falls as throughput rises, with the range that follows from the throughput's."""
    if not rate.high:
        return f"{rough(amount)}{unit}"
    least = rough(amount * rate.value / rate.high)
    most = rate.low and rough(amount * rate.value / rate.low)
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
