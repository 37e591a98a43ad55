"""The patterns that are no metrics, but say what a log is like."""

import os
from collections.abc import Iterator, Mapping, Sequence

from trainmark.extract.logs.collector import Collector
from trainmark.extract.logs.numbers import Unreadable
from trainmark.extract.logs.result import result
from trainmark.messages.extract import LogNotice
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.metric import LogWarning, Metric


class Context:
    def __init__(
        self,
        log: os.PathLike[str],
        metrics: Mapping[str, Metric],
        conditions: Sequence[str],
        warnings: Sequence[LogWarning],
    ) -> None:
        self._warnings = warnings
        alternatives = [each for metric in metrics.values() for each in metric.alternatives]
        has_format = any(each.of_format for each in alternatives)

        def collector(name: str, pattern: str, reduce: str, one_per: str | None = None) -> Collector:
            metric = Metric(pattern, reduce, across_ranks="pool", of_format=has_format, one_per=one_per)
            return Collector(name, metric, log, lines_to_keep=0 if name else 1)

        signs = [
            *conditions,
            *(sign for each in alternatives for sign in (each.if_log_has, each.unless_log_has)),
            *(sign for each in warnings for sign in (each.when, each.until)),
        ]
        self.signs = {sign: collector("", sign, "count") for sign in dict.fromkeys(signs) if sign is not None}
        self._factors = {
            each.times: collector("times", each.times, "last") for each in alternatives if each.times
        }
        self._numbers = {
            each: collector("when", each.when, "range", one_per="step" if each.if_it_repeats else None)
            for each in warnings
            if each.if_it_varies or each.if_it_repeats
        }
        self.collectors = [*self.signs.values(), *self._factors.values(), *self._numbers.values()]

    def choose(self, alternatives: list[Collector]) -> Collector | None:
        """The first that applies and matches, or else the first that applies."""
        fitting = [each for each in alternatives if self._applies(each.metric)]
        return next(
            (each for each in fitting if each.matches or each.stopped), fitting[0] if fitting else None
        )

    def factor(self, metric: Metric) -> float:
        return result(self._factors[metric.times], workers=1) if metric.times else 1

    def warnings(self) -> Iterator[tuple[LogWarning, Diagnostic]]:
        """Those that the log calls for, each with its line filled in."""
        for warning in self._warnings:
            line = self.signs[warning.when].last_line
            end = self.signs[warning.until].last_line if warning.until else None
            if line and not (end and end.number >= line.number) and self._numbers_call_for(warning):
                text, advice = (each.replace("{line}", line.shown) for each in (warning.text, warning.remedy))
                yield warning, LogNotice.FORMAT_WARNING(text=text, advice=advice)

    def _applies(self, metric: Metric) -> bool:
        return not (
            (metric.if_log_has and not self.signs[metric.if_log_has].matches)
            or (metric.unless_log_has and self.signs[metric.unless_log_has].matches)
            or (metric.times and not self._factors[metric.times].matches)
        )

    def _numbers_call_for(self, warning: LogWarning) -> bool:
        if not (numbers := self._numbers.get(warning)):
            return True
        if warning.if_it_repeats:
            goes_back = any(series.restarts for series in numbers.series.values())
            return goes_back or numbers.matches < self.signs[warning.when].matches
        try:
            return result(numbers, workers=1) > warning.by_more_than
        except Unreadable:
            return False
