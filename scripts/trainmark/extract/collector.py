"""The matches of one metric in one log."""

import difflib
import math
import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

from trainmark.common.metric import Metric
from trainmark.extract import bulk
from trainmark.extract.lines import Block, Line, read_lines
from trainmark.extract.numbers import NOT_FINITE, Unreadable, in_unit, read_number
from trainmark.extract.reduce import Reducer
from trainmark.extract.runaway import Runaway, time_limit

NOT_FINITE_WORDS = "is not finite"
_NOT_FINITE = re.compile(rf"(?<![A-Za-z]){NOT_FINITE}")
# Numbers to try in the place of a `nan`, for patterns that accept only one shape.
_STAND_INS = ("1.0", "1", "1.0e-01", "1.00", "1.000", "1.0000")
_LINES_TO_SEARCH = 2000
_ACROSS: dict[str, Callable[[Sequence[float]], float]] = {
    "sum": math.fsum,
    "mean": statistics.fmean,
    "max": max,
}


class NoMatch(Unreadable):
    pass


class Collector:
    def __init__(self, name: str, metric: Metric, log: Path, lines_to_keep: int = 0) -> None:
        self.name, self.metric, self._log, self._lines_to_keep = name, metric, log, lines_to_keep
        self.widened = False
        self.kept_lines: list[Line] = []
        self._pattern = re.compile(metric.pattern)
        self._bulk = None if metric.reduce == "count" or metric.after else bulk.for_blocks(metric.pattern)
        self._group: int | str = "value" if "value" in self._pattern.groupindex else self._pattern.groups
        if not name:  # a condition, of which only the presence counts
            self._group = 0
        self._reducers: dict[int | None, Reducer] = defaultdict(lambda: Reducer(metric.reduce, metric.skip))
        # The ranks whose `after` line has come, and no match since.
        self._armed: set[int | None] = set()
        self._stopped: Unreadable | None = None

    @property
    def matches(self) -> int:
        return sum(reducer.matches for reducer in self._reducers.values())

    def feed(self, block: Block, may_hide_not_finite: bool) -> None:
        rank = None if self.metric.across_ranks == "pool" else block.rank
        try:
            with time_limit(self.metric.pattern, self._log):
                in_bulk = (
                    self._bulk and not may_hide_not_finite and len(self.kept_lines) >= self._lines_to_keep
                )
                values = bulk.plain_numbers(self._bulk, block.text) if in_bulk and self._bulk else None
                if values is None:
                    for line in block.lines():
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
        if (
            across == "sum"
            and workers > 1
            and (len(ranks) < 2 or workers % len(ranks))
            and self.name == "throughput"
        ):
            raise Unreadable(
                f"it is a sum over {workers} workers, but {len(ranks)} ranks print it in {self._log}. "
                "Check workers and the rank prefixes; where one rank speaks for all, use per_worker: true"
            )
        if across in _ACROSS and ranks:
            value = _ACROSS[across]([self._reduce(rank) for rank in ranks])
        else:
            value = self._reduce(ranks[0] if ranks else None)
        return value * self.metric.scale * (workers if self.metric.per_worker else 1)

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
            value, widened_to = read_number(line.text, start, end)
        except Unreadable as problem:
            return 0.0, str(problem)
        self.widened |= bool(widened_to)
        value = in_unit(value, line.text[start:end], self.metric.unit) if self.metric.scale == 1 else value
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
        return reducer.result()
