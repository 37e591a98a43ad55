"""Throughput at a worker count that need not have been measured."""

from dataclasses import dataclass

from trainmark.analysis.measured_cell import MeasuredCell


@dataclass(frozen=True)
class Forecast:
    # The measured cells that it rests on, fewest workers first.
    series: list[MeasuredCell]
    workers: int
    throughput: float
    low: float
    high: float
    # At `throughput`, for the samples and the price that the config gives.
    hours: float | None
    cost: float | None
    assumption: str
    warning: str

    @property
    def largest(self) -> MeasuredCell:
        return self.series[-1]
