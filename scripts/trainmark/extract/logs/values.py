"""Converts what a pattern has captured into a number in its metric's unit."""

import math
import re

from trainmark.config.metrics.units import SECONDS_IN, direction
from trainmark.extract.logs.numbers import Unreadable, read_number, time_unit
from trainmark.messages.extract import NumberProblem
from trainmark.schema.metric import Metric

# A progress bar turns from `2.00it/s` to `4.00s/it` when it slows down.
_BAR_RATE = re.compile(r"(?<=\d)(?:s/(?P<timed>[A-Za-z]+)|(?P<counted>[A-Za-z]+)/s)(?=[\],])")
# `s/it` or `it/s`. A search for a rare first character is the fastest.
_BAR_UNIT = re.compile(r"/(?:(?<=s/)it|(?<=it/)s)")
_BAR_CLOCK = re.compile(r"\[\d+:\d\d(?::\d\d)?[<,]")
_FINISHED_BAR = re.compile(r"(?<![\d.])(\d+)/\1 \[(?:(\d+):)?(\d+):(\d\d)<")


def may_have_bars(text: str) -> bool:
    return bool(_BAR_UNIT.search(text) or _BAR_CLOCK.search(text))


def with_other_unit(text: str) -> str:
    """Return the line as its progress bar would print it with it/s and s/it swapped."""
    return _BAR_RATE.sub(lambda rate: f"{rate['timed']}/s" if rate["timed"] else f"s/{rate['counted']}", text)


def rate_by_clock(text: str, rate: float) -> float | None:
    """Return a finished bar's steps over its time, if that disagrees with the rate that it prints.

    A bar that erases itself ends on the rate of its last steps.
    """
    if not (bar := _FINISHED_BAR.search(text)):
        return None
    steps, hours, minutes, seconds = (int(each or 0) for each in bar.groups())
    elapsed = 3600 * hours + 60 * minutes + seconds  # rounded down
    agrees = 0.95 * rate * elapsed <= steps <= 1.05 * rate * (elapsed + 1)
    return None if agrees else steps / (elapsed + 0.5)


class ValueReader:
    """Reads the values of one metric, and remembers their units so that it can refuse a mix."""

    def __init__(self, name: str, metric: Metric) -> None:
        self._metric = metric
        self.widened = self.inverted = False
        self._time_unit = self._bar_unit = ""
        # Whether bars are read as rates (higher) or as times (lower). A log alone must not decide it.
        self.better = direction("", metric.unit, None)
        if not self.better and "it/s" in metric.pattern and "s/it" in metric.pattern:
            self.better = direction(name, "", metric.better) or "higher"

    def read(self, text: str, start: int, end: int) -> float:
        value, widened_to = read_number(text, start, end, after_comma=",(" in self._metric.pattern)
        self.widened |= bool(widened_to)
        printed = time_unit(text[start:end])
        if (rate := _BAR_RATE.search(text, start)) and rate.start() <= end and self._is_inverse_unit(rate):
            value, self.inverted = 1 / value if value else math.inf, True
            printed = "s" if rate["counted"] and rate.start() < end else ""
        is_format_rate = rate and rate.start() <= end and self.better == "higher" and self._metric.of_format
        if is_format_rate and (by_clock := rate_by_clock(text, value)):
            raise Unreadable(NumberProblem.BAR_RATE_OF_LAST_STEPS(rate=value, by_clock=by_clock))
        if printed:
            value = self._in_unit(value, printed)
        if not math.isfinite(value):
            raise Unreadable(NumberProblem.NOT_FINITE(value=str(value)))
        return value

    def _is_inverse_unit(self, rate: re.Match[str]) -> bool:
        """Tell whether a bar prints s/it where it/s is wanted, or the reverse."""
        if self.better:
            return self.better == ("higher" if rate["timed"] else "lower")
        self._bar_unit = self._bar_unit or rate[0]
        if self._bar_unit.startswith("s/") != rate[0].startswith("s/"):
            raise Unreadable(NumberProblem.MIXED_BAR_UNITS(first=self._bar_unit, second=rate[0]))
        return False

    def _in_unit(self, value: float, printed: str) -> float:
        """Convert a time from the unit in which it was printed to the metric's."""
        unit, first = self._metric.unit, self._time_unit or printed
        if unit in SECONDS_IN and self._metric.scale == 1:
            return value if printed == unit else value * SECONDS_IN[printed] / SECONDS_IN[unit]
        if first != printed:
            raise Unreadable(NumberProblem.MIXED_TIME_UNITS(first=first, second=printed))
        self._time_unit = printed
        return value
