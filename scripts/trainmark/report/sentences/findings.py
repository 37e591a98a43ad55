"""Makes the findings of a report. None calls anything faster unless its interval says so."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

from trainmark.analysis import peers
from trainmark.analysis.lengths import fair_metric
from trainmark.analysis.measured_cell import CheckVerdict, MeasuredCell
from trainmark.analysis.result import Analysis, Section
from trainmark.analysis.stats.estimate import Estimate
from trainmark.messages.errors import counted
from trainmark.plan import labels
from trainmark.report.columns import shown_metrics
from trainmark.report.sentences import comparison_text, figures, wording
from trainmark.report.sentences.diagnosis import diagnosis_text
from trainmark.report.sentences.fastest import fastest_findings
from trainmark.report.sentences.forecast import forecast_findings
from trainmark.report.sentences.history import history_findings
from trainmark.report.sentences.machines import machine_findings
from trainmark.report.sentences.scaling_findings import gain_from_workers, ranked_scaling
from trainmark.report.sentences.search import search_findings
from trainmark.report.sentences.trust import weak_basis
from trainmark.schema.columns import MACHINE, WORK_COLUMNS
from trainmark.schema.status import Status

_MOST_OF_A_KIND = 3
_STATUS_VERBS = {Status.FAILED: "failed", Status.OOM: "ran out of memory", Status.TIMEOUT: "timed out"}
_APART = " They were not measured together, so drift of the machine is part of that."


class Findings(NamedTuple):
    """What a report says of one benchmark."""

    all: list[str]
    # The few of them with which the page opens.
    headlines: list[str]


def benchmark_findings(section: Section) -> Findings:
    searched = list(map(str, fastest_findings(section)))
    leaders = [] if searched else _few(list(_leaders(section)), "in the table")
    sized = [effect for facet in _facets(section) for effect in _effects(section, facet)]
    effects = _few([text for _, text in sorted(sized, key=lambda effect: -effect[0])], "in the table")
    gain, special = list(gain_from_workers(section)), _special_findings(section)
    alerts, tally = _few(list(map(str, section.alerts)), "in summary.csv"), list(_tally(section))
    found = [*gain, *leaders, *effects, *_lengths(section), *ranked_scaling(section), *_diagnosis(section)]
    # Of many models, the first one's leader would answer nothing.
    opening = [*gain, *(leaders if len(leaders) == 1 else []), *effects[:1]][:2] or leaders
    return Findings(
        all=[*searched, *found, *special, *alerts, *_failed_checks(section), *tally],
        headlines=[*searched, *opening, *_few(special, "below"), *alerts, *tally],
    )


def answers(section: Section) -> list[str]:
    """Return the findings that a benchmark's table does not show, and that the terminal therefore prints."""
    found = [*map(str, fastest_findings(section)), *gain_from_workers(section), *_lengths(section)]
    return [*found, *_special_findings(section)]


def _lengths(section: Section) -> list[str]:
    return list(filter(None, [wording.lengths_method(section)]))


def _special_findings(section: Section) -> list[str]:
    kinds = machine_findings, search_findings, forecast_findings, history_findings
    return [str(text) for findings in kinds for text in findings(section)]


def _few(texts: list[str], where: str) -> list[str]:
    more = len(texts) - _MOST_OF_A_KIND
    return [*texts[:_MOST_OF_A_KIND], f"And {more:,} more like these, {where}."] if more > 1 else texts


def overall_findings(analysis: Analysis) -> list[str]:
    found = [
        f"{comparison_text.verdict(each)}. {each.title}: {comparison_text.outcome(each)}"
        for each in analysis.comparisons
    ]
    harmless = Status.OK, Status.SKIPPED, Status.PENDING
    if failing := [each.strategy for each in analysis.conformance if each.status not in harmless]:
        found.append(f"Conformance did not pass for {', '.join(failing)}. The section Conformance says why.")
    return found


def _leaders(section: Section) -> Iterator[str]:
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
            yield f"{best.label}: {wording.title(metric)} {value}.{_quality(best, metric, section)}"
        elif peers.count_other_steps(group, metric):
            yield (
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
            yield f"{counted(len(group), 'cell')} are not ranked, since some results are {cause}."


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
) -> str:
    is_in_tokens = metric == fair_metric(best.same_work) != "throughput"
    name = "rate in tokens" if is_in_tokens else wording.title(metric)
    extreme = f"{'lowest' if is_lower else 'highest'} {name}{scope}"
    plain = f"The {extreme}, {value}, was measured for {best.label}"
    if min(best.values(metric) + second.values(metric)) <= 0:
        return f"{plain}."
    lead = _ratio(best, second, metric, is_lower)
    if lead.low is None and best.values(metric)[1:]:
        return f"{plain}. With a single run, {second.label} cannot be ranked."
    if lead.low is None:
        return f"{plain}; single runs cannot rank it."
    if lead.low <= 1:
        return f"{plain}, but the runs cannot tell it from {second.label}."
    is_apart = best.planned.machine == second.planned.machine and not peers.were_measured_together(
        best, second
    )
    caveat = _APART if is_apart else ""
    opening = (
        f"{best.label} is fastest{scope}, at"
        if metric == "throughput" or is_in_tokens
        else f"{best.label} has the {extreme},"
    )
    margin = f"{figures.times(lead)} {'below' if is_lower else 'that of'}"
    return f"{opening} {value}: {margin} {second.label}.{caveat}"


def _quality(row: MeasuredCell, shown: str, section: Section) -> str:
    metrics = [
        name for name in shown_metrics(section)[:_MOST_OF_A_KIND] if name != shown and name in row.estimates
    ]
    return "".join(
        f" Its {wording.title(name)} is {wording.quantity(row, name, section)}." for name in metrics
    )


def _facets(section: Section) -> list[str]:
    if len(section.rows) < 3:  # of two cells, the leader's sentence says all
        return []
    varying = labels.varying_columns([row.planned for row in section.rows])
    left_out = [*WORK_COLUMNS, *labels.PLACEMENT, "nodelist", "command", "seed"]
    left_out += [MACHINE] if section.rows[0].planned.machine else []
    return [name for name in varying if name not in left_out]


def _effects(section: Section, facet: str) -> Iterator[tuple[float, str]]:
    """Say what each value of a setting does against its first. Each text comes with its largest ratio."""
    groups = peers.peer_groups(section.rows, facet)
    values = list(dict.fromkeys(value for group in groups for value in group))
    for other in values[1:] if len(values) <= 1 + _MOST_OF_A_KIND else ():
        pairs = [(group[other], group[values[0]]) for group in groups if {other, values[0]} <= group.keys()]
        pairs = list(filter(peers.are_comparable, pairs))
        names = [labels.named(facet, value or "none") for value in (other, values[0])]
        both_ways = ([peers.speed_ratio(a, b) for a, b in pairs], [peers.speed_ratio(b, a) for a, b in pairs])
        ahead = [[ratio.value for ratio in way if (ratio.low or 0) > 1] for way in both_ways]
        unit = ", counting tokens," if any(fair_metric(pair) != "throughput" for pair in pairs) else ""
        claims = [
            f"{names[side]} is {figures.span(ratios)} as fast as {names[1 - side]}{unit} "
            f"in {len(ratios)} of {len(pairs)} pairs"
            for side, ratios in enumerate(ahead)
            if ratios
        ]
        if claims:
            rest = "; the runs cannot tell the others apart" if sum(map(len, ahead)) < len(pairs) else ""
            caveat = "" if all(peers.were_measured_together(*pair) for pair in pairs) else _APART
            yield max(chain(*ahead)), f"{'; '.join(claims)}{rest}.{caveat}{weak_basis(chain(*pairs))}"
        elif pairs:
            yield 1, f"The runs cannot tell {names[0]} from {names[1]}."


def _diagnosis(section: Section) -> Iterator[str]:
    blamed = [(sum(d.lost.values()), row) for row in section.rows if (d := row.diagnosis) and d.bottleneck]
    if blamed:
        _, row = max(blamed, key=lambda pair: (pair[0], pair[1].label))
        yield f"{row.label}: {diagnosis_text(row)}"


def _failed_checks(section: Section) -> Iterator[str]:
    failed = section.failed_checks
    for check in failed[:_MOST_OF_A_KIND]:
        yield f"A check failed for {check.cell.label}: {wording.check(check, section)}."
    if more := failed[_MOST_OF_A_KIND:]:
        yield f"And {len(more):,} more failed."


def _tally(section: Section) -> Iterator[str]:
    """Count the cells that are not ok, and the checks. Their causes are said once, for the whole report."""
    statuses = Counter(row.status for row in sorted(section.troubled, key=lambda row: row.severity))
    counts = [
        f"{count:,} {_STATUS_VERBS.get(status) or ('is ' if count == 1 else 'are ') + status}"
        for status, count in statuses.items()
    ]
    if counts:
        yield f"Of {counted(len(section.rows), 'cell')}, {', '.join(counts)}."
    if failed := section.failed_checks:
        yield f"{len(failed):,} of {counted(len(section.checks), 'check')} failed."
    elif section.checks and all(check.verdict is CheckVerdict.PASSED for check in section.checks):
        yield f"Its checks passed.{weak_basis(check.cell for check in section.checks)}"
