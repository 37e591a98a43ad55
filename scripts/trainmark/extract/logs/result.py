"""From the matches of one metric on each rank to one number, or to the reason why there is none."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence

from trainmark.config.metrics.units import direction
from trainmark.extract.logs.averages import doubt_about_average
from trainmark.extract.logs.collector import Collector
from trainmark.extract.logs.numbers import Unreadable
from trainmark.extract.logs.ranks import are_whole_nodes
from trainmark.extract.logs.reduce import Reducer
from trainmark.extract.logs.totals import Scope, is_open_to_doubt, names_a_rank, stated_scope, which_is_it
from trainmark.extract.logs.values import NOT_FINITE_WORDS

_ACROSS: dict[str, Callable[[Sequence[float]], float]] = {"sum": sum, "mean": statistics.mean, "max": max}


class NoMatch(Unreadable):
    pass


def result(collector: Collector, workers: int, has_ranks: bool | None = None) -> float:
    """`has_ranks` says whether the workers are processes of their own. None leaves that to the log."""
    metric, log, ranks = collector.metric, collector.log, _ranks(collector)
    if collector.stopped:
        raise collector.stopped
    if not collector.matches:
        raise NoMatch(f"'{metric.pattern}' matches nothing in {log}")
    is_unsaid = metric.across_ranks is None and metric.per_worker is None and not is_multiplied(collector)
    if collector.name == "throughput" and len(ranks) > 1 and is_unsaid:
        raise Unreadable(
            f"{len(ranks)} ranks print it in {log}. Add across_ranks: sum if each prints its own "
            "share, or across_ranks: first if each prints the total"
        )
    if _is_short_of_workers(collector, workers) and not are_whole_nodes(ranks):
        raise Unreadable(
            f"it is a sum over {workers} workers, but {len(ranks)} ranks print it in {log}. "
            "Check workers and the rank prefixes; where one rank speaks for all, use per_worker: true"
        )
    if not metric.of_task and (objection := next(_objections(collector, workers, has_ranks), "")):
        raise Unreadable(objection)
    values = [_reduce(collector, reducer) for reducer in counted_ranks(collector)]
    # Where each rank prints its own rate and nothing says which to take, the lowest must not speak for all.
    combine = _ACROSS.get(metric.across_ranks or "", statistics.fmean)
    value = combine(values) * metric.scale * _share(collector, workers)
    if not math.isfinite(value):
        raise Unreadable(f"the result {NOT_FINITE_WORDS} ({log})")
    return value


def counted_ranks(collector: Collector) -> list[Reducer]:
    """Lines without a rank count only where no line with one matches."""
    ranks = _ranks(collector)
    if not ranks:
        return [series.reducer for series in collector.series.values()]
    across = collector.metric.across_ranks
    are_shares = not across and collector.name == "throughput" and is_multiplied(collector)
    chosen = ranks if across in _ACROSS or are_shares else ranks[:1]
    return [collector.series[rank].reducer for rank in chosen]


def scope_of(collector: Collector) -> Scope | None:
    """Whose rate a throughput is by its unit or its line, where no key or format says so."""
    if not is_open_to_doubt(collector.name, collector.metric):
        return None
    return stated_scope(collector.metric.unit, *collector.beside_number or ("", ""))


def is_multiplied(collector: Collector) -> bool:
    """Whether one worker's figure is turned into that of all."""
    metric = collector.metric
    return bool(metric.per_worker) or (metric.across_ranks != "sum" and scope_of(collector) is Scope.WORKER)


def total_is_assumed(collector: Collector) -> bool:
    """Whether a throughput is taken for the total only because nothing says otherwise."""
    metric = collector.metric
    if not is_open_to_doubt(collector.name, metric) or metric.reduce in ("total", "count"):
        return False
    return metric.across_ranks not in ("sum", "first") and not scope_of(collector)


def _objections(collector: Collector, workers: int, has_ranks: bool | None) -> Iterator[str]:
    """The reasons why the matches could mean more than one number, each with what settles it."""
    metric, log, ranks = collector.metric, collector.log, _ranks(collector)
    if ranks and None in collector.series and not metric.across_ranks and not metric.of_format:
        yield (
            f"it matches lines with a rank and lines without one in {log}. To read only the lowest rank's, "
            "add `across_ranks: first`, and to read all lines together, `across_ranks: pool`"
        )
    if line := collector.missed_bar:
        yield (
            "its pattern sees only one of it/s and s/it, between which a bar switches, and so would leave "
            f"out line {line.number} of {log}. Write (?:it/s|s/it) in the pattern and give a unit, "
            "or use format: tqdm"
        )
    if is_multiplied(collector) and len(ranks) > workers:
        yield f"{len(ranks)} ranks print their share of it in {log}, but workers is {workers}. Check workers"
    if _is_short_of_workers(collector, workers) and scope_of(collector) is Scope.WORKER:
        yield (
            f"it is one worker's rate, and {log} tells only nodes apart. In the place of across_ranks: sum, "
            "write `per_worker: true`"
        )
    shows_ranks = collector.log_has_ranks or names_a_rank((collector.beside_number or ("",))[0])
    are_several = workers > 1 and (shows_ranks if has_ranks is None else has_ranks)
    if are_several and total_is_assumed(collector):
        yield which_is_it(f"the run has several ranks, and {log} does not say whose rate this is", workers)


def notes(collector: Collector, workers: int, has_ranks: bool | None) -> Iterator[str]:
    """Facts about how a metric that has a result was read."""
    name, metric, ranks = collector.name, collector.metric, _ranks(collector)
    if metric.of_task:
        yield from (f"{name}: {text}." for text in _objections(collector, workers, has_ranks))
    elif ranks and None in collector.series:
        yield f"{name} also matches lines without a rank, which are left out. across_ranks: pool counts them."
    if _is_short_of_workers(collector, workers):
        yield f"{name} is the sum over the nodes, as across_ranks: sum says that each prints its own total."
    if collector.values.widened:
        yield (
            f"The pattern of {name} stops inside a number; the whole number was read. Capture it with (\\S+)."
        )
    if collector.values.inverted and not metric.unit:
        unit = "it/s" if collector.values.better == "higher" else "s/it"
        yield f"Bars print {name} in it/s or in s/it, and all were read as {unit}. Say so with: unit: {unit}"
    if any(series.restarts for series in collector.series.values()):
        yield "The log's steps start again, as after a restart. All its parts were read as one run."
    if metric.reduce == "average" and not metric.finds_warm_up:
        found = (doubt_about_average(name, metric, reducer) for reducer in counted_ranks(collector))
        if doubt := next(filter(None, found), ""):
            yield doubt


def _ranks(collector: Collector) -> list[int]:
    return sorted(rank for rank in collector.series if rank is not None)


def _is_short_of_workers(collector: Collector, workers: int) -> bool:
    is_summed = collector.name == "throughput" and collector.metric.across_ranks == "sum"
    return is_summed and workers > 1 and len(_ranks(collector)) != workers


def _share(collector: Collector, workers: int) -> float:
    """From one worker's figure to that of all. Together they need less time for the same work."""
    metric = collector.metric
    if not is_multiplied(collector):
        return 1
    is_time = collector.name == "throughput" and direction("", metric.unit, metric.better) == "lower"
    return 1 / workers if is_time else workers


def _reduce(collector: Collector, reducer: Reducer) -> float:
    metric, log = collector.metric, collector.log
    if not reducer.count:
        raise NoMatch(
            f"skip: {metric.skip} leaves none of the {reducer.matches} matches of '{metric.pattern}' "
            f"in {log}. Lower skip"
        )
    if metric.most and reducer.count > metric.most:
        raise Unreadable(
            f"it has {reducer.count} matches in {log}, and may have {metric.most}. Keep one run to a log"
        )
    return reducer.result()
