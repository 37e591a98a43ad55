"""Feeds a log to its collectors, in as few passes as they allow."""

import os
from collections import defaultdict

from trainmark.extract.logs.collector import Chunk, Collector
from trainmark.extract.logs.lines import LogReader
from trainmark.extract.logs.ranks import PrefixGuess
from trainmark.extract.logs.runaway import allow_time_limits
from trainmark.schema.diagnostic import Diagnostic


def scan(
    log: os.PathLike[str], collectors: list[Collector], workers: int
) -> tuple[list[Diagnostic], PrefixGuess | None]:
    """Feed the log to all collectors, in one pass for each way of splitting it into lines.

    Return the notices about its lines, and the guess at its rank prefixes if that is not sure. `workers` is 0
    if it is not known.
    """
    allow_time_limits()
    notices, guesses, groups = [], [], defaultdict(list)
    settled = {collector.metric.rank_prefix for collector in collectors} - {None}
    for collector in collectors:
        metric, rank_prefix = collector.metric, collector.metric.rank_prefix
        if rank_prefix is None and len(settled) == 1:
            rank_prefix = next(iter(settled))
        if rank_prefix is None and metric.of_format:  # none of these programs starts a line with `N: `
            rank_prefix = True
        groups[rank_prefix, metric.redraws].append(collector)
    for (rank_prefix, redraws), group in groups.items():
        expected = any(collector.metric.across_ranks in ("sum", "mean", "max") for collector in group)
        reader = LogReader(log, rank_prefix, workers, ranks_expected=expected, keep_redraws=redraws)
        _feed(reader, group)
        notices += reader.notices
        for collector in group:
            collector.cut_off_number = collector.find_cut_off_number(*reader.last_lines)
        if reader.unsure_guess:
            guesses.append(reader.unsure_guess)
        unmatched = [each for each in group if not each.matches and not each.metric.optional]
        if reader.saw_ranks and unmatched:
            _feed(LogReader(log, keep_prefixes=True), [each for each in unmatched if _names_a_rank(each)])
    return notices, guesses[0] if guesses else None


def _names_a_rank(collector: Collector) -> bool:
    """Tell whether a pattern spells out a rank prefix, and so can match only where that is left on."""
    pattern = collector.metric.pattern
    return any(word in pattern for word in ("<std", "[rank", "[default")) or pattern[:2] == "^0"


def _feed(reader: LogReader, collectors: list[Collector]) -> None:
    for chunk in map(Chunk, filter(None, reader.chunks())) if collectors else ():
        for collector in collectors:
            collector.feed(chunk)
    for collector in collectors:
        collector.close()
