"""Applies a benchmark's metrics to one log, in one pass."""

import difflib
import math
import re
import statistics
from array import array
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

from trainmark.common.metric import Metric
from trainmark.extract.lines import Line, read_lines
from trainmark.extract.numbers import NOT_FINITE, Unreadable, read_number

_NOT_FINITE = re.compile(rf"(?<![A-Za-z]){NOT_FINITE}")
# Numbers to try in the place of a `nan`, for patterns that accept only one shape.
_STAND_INS = ("1.0", "1", "1.0e-01", "1.00", "1.000", "1.0000")
_LINES_TO_SEARCH = 2000


def _percentile(share: float, values: Sequence[float]) -> float:
    ordered = sorted(values)
    position = share * (len(ordered) - 1)
    below, above = ordered[math.floor(position)], ordered[math.ceil(position)]
    return below + (above - below) * (position % 1)


_REDUCERS: dict[str, Callable[[Sequence[float]], float]] = {
    "average": statistics.fmean,
    "mean": statistics.fmean,
    "last": lambda values: values[-1],
    "first": lambda values: values[0],
    "total": math.fsum,
    "sum": math.fsum,
    "min": min,
    "max": max,
    "range": lambda values: max(values) - min(values),
    "median": statistics.median,
    "p50": statistics.median,
    "p90": partial(_percentile, 0.9),
    "p99": partial(_percentile, 0.99),
    "count": len,
}


@dataclass
class Reading:
    values: dict[str, float] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


class _NoMatch(Unreadable):
    pass


def read_metrics(log: Path, metrics: Mapping[str, Metric], workers: int) -> Reading:
    collectors = [_Collector(name, metric, log) for name, metric in metrics.items()]
    for line in read_lines(log) if collectors else ():
        lowered = line.text.lower()
        suspect = "nan" in lowered or "inf" in lowered
        for collector in collectors:
            collector.feed(line, suspect)
    reading = Reading()
    for collector in collectors:
        try:
            reading.values[collector.name] = collector.result(workers)
        except Unreadable as problem:
            if not collector.metric.optional:
                reading.problems.append(f"{collector.name}: {problem}")
            elif not isinstance(problem, _NoMatch):
                reading.notices.append(f"{collector.name} has no value: {problem}.")
        if collector.widened:
            reading.notices.append(
                f"The pattern of {collector.name} stops inside a number; the whole number was read. "
                "Capture it with (\\S+)."
            )
    return reading


class _Collector:
    """The matches of one metric, by rank."""

    def __init__(self, name: str, metric: Metric, log: Path) -> None:
        self.name, self.metric, self._log = name, metric, log
        self.widened = False
        self._pattern = re.compile(metric.pattern)
        self._group: int | str = "value" if "value" in self._pattern.groupindex else self._pattern.groups
        self._values: dict[int | None, array[float]] = defaultdict(lambda: array("d"))
        # Why a match is unusable, by rank and position. It matters only if the reduction uses that match.
        self._flaws: dict[int | None, dict[int, str]] = defaultdict(dict)

    def feed(self, line: Line, maybe_not_finite: bool) -> None:
        spans = [match.span(self._group) for match in self._pattern.finditer(line.text)]
        if maybe_not_finite:
            spans = sorted(spans + self._hidden_not_finite(line.text, spans))
        for start, end in spans:
            if start >= 0:
                self._add(line, start, end)

    def result(self, workers: int) -> float:
        ranks = sorted(rank for rank in self._values if rank is not None)
        if self.name == "throughput" and len(ranks) > 1 and self.metric.across_ranks is None:
            raise Unreadable(
                f"{len(ranks)} ranks print it in {self._log}. Add across_ranks: sum if each prints its own "
                "share, or across_ranks: first if each prints the total"
            )
        across = self.metric.across_ranks or "first"
        chosen: Sequence[int | None] = (ranks[:1] if across == "first" else ranks) or [None]
        value = _REDUCERS[across]([self._reduce(rank) for rank in chosen])
        return value * self.metric.scale * (workers if self.metric.per_worker else 1)

    def _add(self, line: Line, start: int, end: int) -> None:
        value, flaw = 1.0, ""
        if self.metric.reduce != "count":
            try:
                value, widened_to = read_number(line.text, start, end)
                self.widened |= bool(widened_to)
                flaw = "" if math.isfinite(value) else f"{value} is not finite"
            except Unreadable as problem:
                flaw = str(problem)
        if flaw:
            self._flaws[line.rank][len(self._values[line.rank])] = f"{flaw} ({self._log}, line {line.number})"
        self._values[line.rank].append(value)

    def _hidden_not_finite(self, text: str, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """A pattern of digits would pass over `loss nan`, and report the last healthy value."""
        hidden = []
        for word in _NOT_FINITE.finditer(text):
            tried = (text[: word.start()] + number + text[word.end() :] for number in _STAND_INS)
            found = (match.span(self._group) for each in tried for match in self._pattern.finditer(each))
            covered = any(start < word.end() and end > word.start() for start, end in spans)
            if not covered and any(start <= word.start() < end for start, end in found):
                hidden.append(word.span())
        return hidden

    def _reduce(self, rank: int | None) -> float:
        values, skip = self._values[rank], self.metric.skip
        if not values:
            raise _NoMatch(f"'{self.metric.pattern}' matches nothing in {self._log}. {self._nearest_line()}")
        if len(values) <= skip:
            raise _NoMatch(
                f"skip: {skip} leaves none of the {len(values)} matches of '{self.metric.pattern}' in "
                f"{self._log}. Lower skip. {self._nearest_line()}"
            )
        everything = range(skip, len(values))
        used = {"first": everything[:1], "last": everything[-1:]}.get(self.metric.reduce, everything)
        for position, flaw in self._flaws[rank].items():
            if position in used:
                raise Unreadable(flaw)
        return float(_REDUCERS[self.metric.reduce](values[skip:]))

    def _nearest_line(self) -> str:
        words = " ".join(re.findall(r"[A-Za-z]{2,}", re.sub(r"\\.|\(\?P<\w+>", " ", self.metric.pattern)))
        texts = {
            line.text[:160] for line in islice(read_lines(self._log), _LINES_TO_SEARCH) if line.text.strip()
        }
        if not texts:
            return "The log is empty"

        def likeness(text: str) -> int:
            return difflib.SequenceMatcher(None, words.lower(), text.lower()).find_longest_match().size

        return f"The nearest line is '{max(sorted(texts), key=likeness)}'"
