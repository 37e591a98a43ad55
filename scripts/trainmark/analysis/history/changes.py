"""Gives each cell its past results, and finds when their level changed and since when a cell has failed."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile

from trainmark.analysis.history.change_points import find_steps, latest_departure, left_levels
from trainmark.analysis.history.trends import find_trend
from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.result import History, Outage, Section
from trainmark.analysis.stats.intervals import confidence_for, mean_interval
from trainmark.extract.result import PastResult

# The chances of a false alarm. They hold for a whole report, so that a large grid raises none every night.
FALSE_STEPS, FALSE_DEPARTURES, FALSE_TRENDS = 0.02, 0.005, 0.005


def add_histories(sections: list[Section], results: list[PastResult]) -> None:
    groups: dict[tuple[str, str], list[PastResult]] = defaultdict(list)
    for result in results:
        groups[result.benchmark, result.planned_cell].append(result)
    for section in sections:
        for row in section.rows:
            section.history += _split(row, groups[section.name, row.id])
            section.outages += _outage(row, groups[section.name, row.id])
    watched = sum(len(each.results) > 1 for section in sections for each in section.watched_histories)
    for history in (each for section in sections for each in section.history):
        find_changes(history, max(1, watched))


def find_changes(history: History, watched: int) -> None:
    """Fill in how a history has changed. It shares the chances of a false alarm with so many others."""
    if min(values := [estimate.value for estimate in history.estimates]) <= 0:
        return
    history.steps = find_steps(values, FALSE_STEPS / watched)
    if course := find_trend(values, history.steps, FALSE_TRENDS / watched):
        history.trend, history.steps, history.level = course
        # With the trend and the steps taken out, the last result is held against one level.
        flat = [value / level * course.level[-1] for value, level in zip(values, course.level, strict=True)]
        history.latest = latest_departure(flat, [], FALSE_DEPARTURES / watched)
    else:
        history.latest = latest_departure(values, history.steps, FALSE_DEPARTURES / watched)
        if not history.steps:
            return
        history.level = [history.steps[0].before] * len(values)
        for step in history.steps:
            history.level[step.position :] = [step.after] * (len(values) - step.position)
    history.left_levels = left_levels(values, history.level, history.change_starts, FALSE_STEPS)


def _split(cell: MeasuredCell, results: list[PastResult]) -> Iterator[History]:
    """Yield a history for each metric and kind of hardware, since a slower machine is no regression."""
    histories: dict[tuple[str, str], History] = {}
    confidence = confidence_for(cell.planned.precision is not None)
    good, failures = ([each for each in results if each.has_failed is kind] for kind in (False, True))
    for result in good:
        for metric, values in result.samples.items():
            if (key := (result.hardware, metric)) not in histories:
                is_current = result.hardware == good[-1].hardware
                histories[key] = History(cell, metric, [], [], failures, is_current=is_current)
            histories[key].results.append(result)
            histories[key].estimates.append(mean_interval(values, confidence=confidence))
    yield from histories.values()


def _outage(cell: MeasuredCell, results: list[PastResult]) -> Iterator[Outage]:
    """Yield the failures with which a history ends. A first result alone is no history."""
    failures = list(takewhile(lambda each: each.has_failed, reversed(results)))[::-1]
    last_good = results[-len(failures) - 1] if len(failures) < len(results) else None
    is_expected = failures and failures[-1].status in cell.planned.spec.expect
    if failures and results[1:] and (last_good or not is_expected):
        yield Outage(cell, failures, last_good)
