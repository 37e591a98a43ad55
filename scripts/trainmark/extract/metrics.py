"""Applies a benchmark's patterns to one log."""

import os
import re
import threading
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from trainmark.extract import bulk
from trainmark.extract.collector import NOT_FINITE_WORDS, Collector, NoMatch
from trainmark.extract.lines import Line, LogReader
from trainmark.extract.numbers import Unreadable
from trainmark.extract.runaway import in_own_process
from trainmark.schema.metric import Metric

_LOSS = re.compile(r"loss(?!less|_?scale)|perplexity|(^|_)ppl($|_)", re.IGNORECASE)


class Matches(NamedTuple):
    of_all_ranks: int
    of_one_rank: int
    kept_lines: list[Line]


@dataclass
class Reading:
    values: dict[str, float] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    # For each pattern, unless the log cannot be read.
    matches: dict[str, Matches] = field(default_factory=dict)


def read_metrics(
    log: os.PathLike[str],
    metrics: Mapping[str, Metric],
    workers: int,
    require: Sequence[str] = (),
    forbid: Sequence[str] = (),
    tolerate_not_finite: bool = False,
    lines_to_keep: int = 0,
) -> Reading:
    if threading.current_thread() is not threading.main_thread():
        return in_own_process(
            read_metrics, log, metrics, workers, require, forbid, tolerate_not_finite, lines_to_keep
        )
    reading = Reading()
    conditions = {
        pattern: Collector("", Metric(pattern=pattern, reduce="count"), log, 1)
        for pattern in (*require, *forbid)
    }
    collectors = {name: Collector(name, metric, log, lines_to_keep) for name, metric in metrics.items()}
    try:
        reading.notices = _scan(log, [*collectors.values(), *conditions.values()], workers)
        for collector in collectors.values():
            _conclude(collector, workers, tolerate_not_finite, reading)
        for pattern, collector in conditions.items():
            reading.problems += _unmet(collector, log, is_wanted=pattern in require)
    except (OSError, EOFError, zlib.error) as error:
        return Reading(problems=[f"{log} cannot be read to its end ({error}). Copy it again"])
    for name, each in collectors.items():
        reading.matches[name] = Matches(each.matches, each.matches_of_one_rank, each.kept_lines)
    if len(metrics) > 1 and not reading.values and not reading.problems:
        reading.problems.append(f"none of the patterns matches in {log}. Check the format")
    return reading


def _scan(log: os.PathLike[str], collectors: list[Collector], workers: int) -> list[str]:
    """One pass, unless metrics disagree on what is a rank, or a pattern spells out the rank's prefix."""
    notices, groups = [], defaultdict(list)
    settled = {collector.metric.rank_prefix for collector in collectors} - {None}
    for collector in collectors:
        own = collector.metric.rank_prefix
        groups[next(iter(settled)) if own is None and len(settled) == 1 else own].append(collector)
    for rank_prefix, group in groups.items():
        expected = any(collector.metric.across_ranks in ("sum", "mean", "max") for collector in group)
        reader = LogReader(log, rank_prefix, workers, ranks_expected=expected)
        _feed(reader, group)
        notices += reader.notices
        unmatched = [each for each in group if not each.matches and not each.metric.optional]
        if reader.saw_ranks and unmatched:
            _feed(LogReader(log, keep_prefixes=True), [each for each in unmatched if _names_a_rank(each)])
    return notices


def _names_a_rank(collector: Collector) -> bool:
    pattern = collector.metric.pattern
    return any(word in pattern for word in ("<std", "[rank", "[default")) or pattern[:2] == "^0"


def _feed(reader: LogReader, collectors: list[Collector]) -> None:
    for block in reader.blocks() if collectors else ():
        suspect = bulk.may_hide_not_finite(block.text)
        for collector in collectors:
            collector.feed(block, suspect)


def _conclude(collector: Collector, workers: int, tolerate_not_finite: bool, reading: Reading) -> None:
    name = collector.name
    try:
        reading.values[name] = collector.result(workers)
    except NoMatch as problem:
        if not collector.metric.optional:
            reading.problems.append(f"{name}: {problem}. {collector.nearest_line()}")
    except Unreadable as problem:
        has_diverged = bool(_LOSS.search(name)) and NOT_FINITE_WORDS in str(problem)
        tolerated = collector.metric.optional or (tolerate_not_finite and has_diverged)
        if tolerated and name != "throughput":
            reading.notices.append(f"{name} has no value: {problem}.")
        else:
            reading.problems.append(f"{name}: {problem}")
    if collector.ignores_untagged_lines:
        reading.notices.append(
            f"{name} also matches lines without a rank, which are left out. across_ranks: pool counts them."
        )
    if collector.sums_nodes:
        reading.notices.append(
            f"{name} was summed over nodes, as if each printed its own total. If each worker prints its "
            "share, have the launcher tag their lines, as torchrun --tee 3 does."
        )
    if collector.widened:
        reading.notices.append(
            f"The pattern of {name} stops inside a number; the whole number was read. Capture it with (\\S+)."
        )


def _unmet(collector: Collector, log: os.PathLike[str], is_wanted: bool) -> list[str]:
    pattern = collector.metric.pattern
    try:
        collector.result(workers=1)
    except NoMatch:
        return [f"require: '{pattern}' is not in {log}. {collector.nearest_line()}"] if is_wanted else []
    except Unreadable as problem:
        return [str(problem)]
    line = collector.kept_lines[0]
    return [] if is_wanted else [f"forbid: '{pattern}' is in {log}, line {line.number}: '{line.text[:160]}'"]
