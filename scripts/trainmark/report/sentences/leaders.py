"""Names the best cell of each model. None is called fastest unless its interval says so."""

from collections.abc import Iterator
from functools import partial

from trainmark.analysis import peers
from trainmark.analysis.lengths import fair_metric
from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.result import Section
from trainmark.analysis.stats.estimate import Estimate
from trainmark.messages.errors import counted
from trainmark.report.columns import shown_metrics
from trainmark.report.finding import Finding
from trainmark.report.sentences import figures, wording
from trainmark.report.sentences.trust import MEASURED_APART

_MOST_METRICS = 3


def leaders(section: Section) -> Iterator[Finding]:
    """Yield a finding for each model and data. It names the best cell first, if they can be ranked."""
    if not section.main_metrics:
        return
    main = section.main_metrics[0]
    groups = [rows for each in section.by_work if (rows := [row for row in each if main in row.estimates])]
    scope = " for its model and data" if len(groups) > 1 else ""
    for rows in groups:
        if not (metric := fair_metric(rows, main)):
            continue  # `lengths_method` says why
        group = [row for row in rows if metric in row.estimates]
        is_lower = group[0].better(metric) == "lower"
        best, *others = sorted(group, key=partial(_standing, group, main, metric), reverse=not is_lower)
        value = wording.quantity(best, metric, section)
        if not others:
            yield Finding(best, f": {wording.title(metric)} {value}.{_quality(best, metric, section)}")
        elif peers.count_other_steps(group, metric):
            yield Finding(
                f"{counted(len(group), 'cell')} are not ranked, since their steps may be different work. "
                "Give the samples of a step with: samples: N"
            )
        elif peers.are_comparable(group):
            # To be first it has to beat them all, so the runner-up speaks only if no other is in doubt.
            in_doubt = (other for other in others if (_ratio(best, other, metric, is_lower).low or 0) <= 1)
            yield _lead(best, next(in_doubt, others[0]), metric, value, is_lower, scope)
        else:
            cause = (
                "stale" if any(row.is_stale for row in group) else "from other hardware or another release"
            )
            yield Finding(f"{counted(len(group), 'cell')} are not ranked, since some results are {cause}.")


def _standing(group: list[MeasuredCell], main: str, metric: str, row: MeasuredCell) -> float:
    """Return what a cell is ranked by: its paired ratio if all have one, since means include drift."""
    if row.took_turns and all(
        c is row.reference or (main in c.ratios and c.ratios[main].is_paired) for c in group
    ):
        return row.ratios[main].estimate.value if row.ratios else 1.0
    return row.estimates[metric].value


def _ratio(best: MeasuredCell, other: MeasuredCell, metric: str, is_lower: bool) -> Estimate:
    if min(best.values(metric) + other.values(metric)) <= 0:
        return Estimate(1)
    return peers.ratio_of(*((other, best) if is_lower else (best, other)), metric).estimate


def _lead(
    best: MeasuredCell, second: MeasuredCell, metric: str, value: str, is_lower: bool, scope: str
) -> Finding:
    is_in_tokens = metric == fair_metric(best.same_work) != "throughput"
    name = "rate in tokens" if is_in_tokens else wording.title(metric)
    extreme = f"{'lowest' if is_lower else 'highest'} {name}{scope}"
    plain = f"The {extreme}, {value}, was measured for "
    if min(best.values(metric) + second.values(metric)) <= 0:
        return Finding(plain, best, ".")
    lead = _ratio(best, second, metric, is_lower)
    if lead.low is None and best.values(metric)[1:]:
        return Finding(plain, best, ". With a single run, ", second, " cannot be ranked.")
    if lead.low is None:
        return Finding(plain, best, "; single runs cannot rank it.")
    if lead.low <= 1:
        return Finding(plain, best, ", but the runs cannot tell it from ", second, ".")
    is_speed = metric == "throughput" or is_in_tokens
    claim = f" is fastest{scope}, at {value}" if is_speed else f" has the {extreme}, {value}"
    if best.planned.machine:  # where machines are compared, the reference machine is under every ratio
        return Finding(best, f"{claim}.")
    caveat = "" if peers.were_measured_together(best, second) else MEASURED_APART
    if is_lower and not is_speed:
        return Finding(best, f"{claim}. That of ", second, f" is {figures.times(lead)} as high.{caveat}")
    margin = f"{figures.times(lead)} {'the speed of' if is_lower else 'that of'}"
    return Finding(best, f"{claim}: {margin} ", second, f".{caveat}")


def _quality(row: MeasuredCell, shown: str, section: Section) -> str:
    metrics = [
        name for name in shown_metrics(section)[:_MOST_METRICS] if name != shown and name in row.estimates
    ]
    return "".join(
        f" Its {wording.title(name)} is {wording.quantity(row, name, section)}." for name in metrics
    )
