"""The matches of one metric in one log."""

import difflib
import math
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from trainmark.extract import bulk
from trainmark.extract.lines import Block, Line, read_lines
from trainmark.extract.numbers import NOT_FINITE, Unreadable, read_number, time_unit
from trainmark.extract.ranks import are_whole_nodes
from trainmark.extract.reduce import Reducer
from trainmark.extract.runaway import Runaway, time_limit
from trainmark.schema.metric import Metric
from trainmark.schema.units import SECONDS_IN, direction

NOT_FINITE_WORDS = "is not finite"
_NOT_FINITE = re.compile(rf"(?<![A-Za-z]){NOT_FINITE}")
# Numbers to try in the place of a `nan`, for patterns that accept only one shape.
_STAND_INS = ("1.0", "1", "1.0e-01", "1.00", "1.000", "1.0000")
_BAR = re.compile(r"\s*\d+/\d+ \S{6,} ")
_LINES_TO_SEARCH = 2000
_ACROSS: dict[str, Callable[[Sequence[float]], float]] = {
    "sum": sum,
    "mean": lambda values: sum(values) / len(values),
    "max": max,
}


class NoMatch(Unreadable):
    pass


class Collector:
    def __init__(self, name: str, metric: Metric, log: os.PathLike[str], lines_to_keep: int = 0) -> None:
        self.name, self.metric, self._log, self._lines_to_keep = name, metric, log, lines_to_keep
        self.widened = self.sums_nodes = False
        self.kept_lines: list[Line] = []
        self._pattern = re.compile(metric.pattern)
        self._bulk = None if metric.reduce == "count" or metric.after else bulk.for_blocks(metric.pattern)
        self._group: int | str = "value" if "value" in self._pattern.groupindex else self._pattern.groups
        if not name:  # a condition, of which only the presence counts
            self._group = 0
        self._reducers: dict[int | None, Reducer] = defaultdict(lambda: Reducer(metric.reduce, metric.skip))
        # The ranks whose `after` line has come, and no match since.
        self._armed: set[int | None] = set()
        self._time_unit = ""
        self._stopped: Unreadable | None = None

    @property
    def matches(self) -> int:
        return sum(reducer.matches for reducer in self._reducers.values())

    @property
    def matches_of_one_rank(self) -> int:
        ranks = [rank for rank in self._reducers if rank is not None]
        return self._reducers[min(ranks, default=None)].matches if self._reducers else 0

    @property
    def ignores_untagged_lines(self) -> bool:
        return None in self._reducers and len(self._reducers) > 1

    def feed(self, block: Block, may_hide_not_finite: bool) -> None:
        if self._stopped:
            return
        rank = None if self.metric.across_ranks == "pool" else block.rank
        try:
            with time_limit(self.metric.pattern, self._log):
                in_bulk = (
                    self._bulk and not may_hide_not_finite and len(self.kept_lines) >= self._lines_to_keep
                )
                values = bulk.plain_numbers(self._bulk, block.text) if in_bulk and self._bulk else None
                if values is None:
                    for line in _without_repeated_bars(block) if self.metric.after else block.lines():
                        self._feed_line(line, rank, may_hide_not_finite)
                elif values:
                    self._reducers[rank].extend(values)
        except Runaway as runaway:
            self._stopped = Unreadable(str(runaway))

    def result(self, workers: int) -> float:
        if self._stopped:
            raise self._stopped
        if not self.matches:
            raise NoMatch(f"'{self.metric.pattern}' matches nothing in {self._log}")
        ranks = sorted(rank for rank in self._reducers if rank is not None)
        across = self.metric.across_ranks
        if self.name == "throughput" and len(ranks) > 1 and across is None:
            raise Unreadable(
                f"{len(ranks)} ranks print it in {self._log}. Add across_ranks: sum if each prints its own "
                "share, or across_ranks: first if each prints the total"
            )
        is_short = across == "sum" and workers > 1 and len(ranks) != workers and self.name == "throughput"
        self.sums_nodes = is_short and are_whole_nodes(ranks)
        if is_short and not self.sums_nodes:
            raise Unreadable(
                f"it is a sum over {workers} workers, but {len(ranks)} ranks print it in {self._log}. "
                "Check workers and the rank prefixes; where one rank speaks for all, use per_worker: true"
            )
        if across in _ACROSS and ranks:
            value = _ACROSS[across]([self._reduce(rank) for rank in ranks])
        else:
            value = self._reduce(ranks[0] if ranks else None)
        value *= self.metric.scale * self._share(workers)
        if not math.isfinite(value):
            raise Unreadable(f"the result {NOT_FINITE_WORDS} ({self._log})")
        return value

    def _share(self, workers: int) -> float:
        """From one worker's figure to that of all. Together they need less time for the same work."""
        if not self.metric.per_worker:
            return 1
        is_time = self.name == "throughput" and direction("", self.metric.unit, self.metric.better) == "lower"
        return 1 / workers if is_time else workers

    def nearest_line(self) -> str:
        words = " ".join(
            re.findall(r"[A-Za-z]{2,}", re.sub(r"\\.|\(\?P<\w+>", " ", self.metric.pattern))
        ).lower()
        start = islice(read_lines(self._log), _LINES_TO_SEARCH)
        if not (texts := {line.text[:160] for line in start if line.text.strip()}):
            return "The log is empty"

        def likeness(text: str) -> int:
            return difflib.SequenceMatcher(None, words, text.lower()).find_longest_match().size

        return f"The nearest line is '{max(sorted(texts), key=likeness)}'"

    def _feed_line(self, line: Line, rank: int | None, may_hide_not_finite: bool) -> None:
        spans = [match.span(self._group) for match in self._pattern.finditer(line.text)]
        if may_hide_not_finite and self.name:
            spans = sorted(spans + self._hidden_not_finite(line.text, spans))
        if self.metric.after:
            if re.search(self.metric.after, line.text):
                self._armed.add(line.rank)
            if not spans or line.rank not in self._armed:
                return
            self._armed.remove(line.rank)
        for start, end in spans:
            if start >= 0:
                value, flaw = self._read(line, start, end)
                self._reducers[rank].extend([value], flaw and f"{flaw} ({self._log}, line {line.number})")
        if spans and len(self.kept_lines) < self._lines_to_keep:
            self.kept_lines.append(line)

    def _read(self, line: Line, start: int, end: int) -> tuple[float, str]:
        if self.metric.reduce == "count":
            return 1.0, ""
        try:
            value, widened_to = read_number(line.text, start, end, after_comma=",(" in self.metric.pattern)
        except Unreadable as problem:
            return 0.0, str(problem)
        self.widened |= bool(widened_to)
        if printed := time_unit(line.text[start:end]):
            if self.metric.unit in SECONDS_IN and self.metric.scale == 1:
                value = (
                    value * SECONDS_IN[printed] / SECONDS_IN[self.metric.unit]
                    if printed != self.metric.unit
                    else value
                )
            elif (first := self._time_unit or printed) != printed:
                return 0.0, f"it is in {first} and in {printed}. Set unit to one of them, without scale"
            self._time_unit = printed
        return (value, "") if math.isfinite(value) else (0.0, f"{value} {NOT_FINITE_WORDS}")

    def _hidden_not_finite(self, text: str, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """A pattern of digits would pass over `loss nan`, and report the last healthy value."""
        hidden = []
        for word in _NOT_FINITE.finditer(text) if bulk.may_hide_not_finite(text) else ():
            tried = (text[: word.start()] + number + text[word.end() :] for number in _STAND_INS)
            found = (match.span(self._group) for each in tried for match in self._pattern.finditer(each))
            covered = any(start < word.end() and end > word.start() for start, end in spans)
            if not covered and any(start <= word.start() < end for start, end in found):
                hidden.append(word.span())
        return hidden

    def _reduce(self, rank: int | None) -> float:
        reducer = self._reducers[rank]
        if not reducer.count:
            raise NoMatch(
                f"skip: {self.metric.skip} leaves none of the {reducer.matches} matches of "
                f"'{self.metric.pattern}' in {self._log}. Lower skip"
            )
        if self.metric.most and reducer.count > self.metric.most:
            raise Unreadable(
                f"it has {reducer.count} matches in {self._log}, and may have {self.metric.most}. "
                "Keep one run to a log"
            )
        return reducer.result()


def _without_repeated_bars(block: Block) -> Iterator[Line]:
    """Where Keras cannot redraw, it prints the full bar first with an estimate, then with the time."""
    lines = list(block.lines())
    bars = [None, *(_BAR.match(line.text) for line in lines), None]
    for line, before, bar, after in zip(lines, bars, bars[1:], bars[2:], strict=False):
        if not (before and bar and after and before[0] != bar[0] == after[0]):
            yield line
