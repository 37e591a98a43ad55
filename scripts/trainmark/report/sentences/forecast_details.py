"""Sets forecasts beside what was measured: in a table, and in the dialog that a forecast's point opens."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from trainmark.analysis.result import Analysis, Section
from trainmark.analysis.scaling.forecast import Basis, Forecast
from trainmark.analysis.stats.estimate import Estimate
from trainmark.report.dialogs import Dialog
from trainmark.report.sentences import figures
from trainmark.report.sentences.forecast import caveats, rate_of, with_range, work_of


class Row(NamedTuple):
    # The id of its cell, or of its forecast.
    opens: str
    # The id of the cell that decides whether a filter shows it.
    cell: str
    is_measured: bool
    # By their headings.
    texts: dict[str, str]


def forecast_id(forecast: Forecast) -> str:
    return f"{forecast.largest.id}@forecast-{forecast.workers}"


def rows(section: Section) -> list[Row]:
    """Return the measured and the forecast counts of each series that has a forecast, fewest first."""
    found = []
    for _, group in groupby(section.forecasts, key=lambda each: each.largest):
        first, *others = group
        by_workers = {each.workers: _row(each, each.workers, forecast_id(each)) for each in (first, *others)}
        for cell in first.series:
            by_workers[cell.workers] = _row(first, cell.workers, cell.id, cell.estimates["throughput"])
        found += [by_workers[workers] for workers in sorted(by_workers)]
    return found


def table(its_rows: list[Row]) -> list[list[str]]:
    """Return the header, and the texts of each row."""
    header = list(dict.fromkeys(name for row in its_rows for name in row.texts))
    return [header, *([row.texts.get(name, "") for name in header] for row in its_rows)]


def table_note(section: Section) -> str:
    work = " or ".join(dict.fromkeys(work_of(each) for each in section.forecasts if each.hours))
    ranges = "The range of a measured row is its 95% interval. That of a forecast is a rule of thumb."
    return f"The hours are for {work}. {ranges}" if work else ranges


def dialogs(analysis: Analysis) -> Iterator[Dialog]:
    for section in analysis.sections:
        for each in (forecast for forecast in section.forecasts if forecast.basis is not Basis.MEASURED):
            (_, name), _, *facts = _row(each, each.workers, "").texts.items()
            counts = ", ".join(f"{cell.workers:,}" for cell in each.series)
            yield Dialog(
                key=f"{section.name}/{forecast_id(each)}",
                title=f"{section.name}: forecast for {name} workers",
                paragraphs=[
                    f"This was not measured. It follows from the runs on {counts} workers.",
                    *caveats(each),
                ],
                rows=facts,
            )


def _row(forecast: Forecast, workers: int, opens: str, measured: Estimate | None = None) -> Row:
    """Describe a forecast, or else the forecast's work at a measured throughput."""
    rate, write = (measured, figures.number) if measured else (rate_of(forecast), figures.rough)
    unit = forecast.largest.units["throughput"]
    texts = {
        "workers": ", ".join(filter(None, [forecast.largest.series_label, f"{workers:,}"])),
        "source": "measured" if measured else "forecast",
        f"throughput ({unit})" if unit else "throughput": write(rate.value),
        "range": " to ".join(write(end) for end in rate[1:] if end is not None),
    }
    if forecast.hours:
        longer = forecast.throughput / rate.value
        texts["hours"] = with_range(forecast.hours * longer, rate)
        if forecast.cost:
            texts["cost"] = with_range(forecast.cost * longer * workers / forecast.workers, rate)
    return Row(opens, opens if measured else forecast.start.id, bool(measured), texts)
