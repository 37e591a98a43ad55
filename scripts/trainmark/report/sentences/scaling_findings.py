"""Says whether more workers help, and which series scales best."""

from collections import Counter
from collections.abc import Iterator

from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.peers import are_comparable, speed_ratio
from trainmark.analysis.result import Section
from trainmark.analysis.stats.estimate import Estimate
from trainmark.plan import labels
from trainmark.report.finding import Finding, Link, Part
from trainmark.report.sentences import figures
from trainmark.report.sentences.trust import weak_basis

_CLEAR_IN_ONE_RUN = 1.1


def gain_from_workers(section: Section) -> Iterator[Finding]:
    """Say whether more workers help. Each series is judged at its most workers against its fewest."""
    ends = [(series[0], series[-1]) for series in section.series if series[-1].workers > series[0].workers]
    if not ends:
        return
    counts = {(base.workers, top.workers) for base, top in ends}
    kind = "GPU" if all(top.settings.on_gpu for _, top in ends) else "worker"
    subject = f"going from the fewest {kind}s to the most"
    if len(counts) == 1:
        ((few, many),) = counts
        subject = f"a second {kind}" if (few, many) == (1, 2) else f"going from {few} to {many} {kind}s"
    speedups = [top.estimates["speedup"] for _, top in ends]
    caveat = weak_basis(cell for pair in ends for cell in pair)
    yield Finding(_judged(speedups, subject), *_worst_loss([top for _, top in ends]), caveat)
    yield from _early_peak(section.series)


def _worst_loss(tops: list[MeasuredCell]) -> list[Part]:
    losses = [top for top in tops if (top.estimates["speedup"].high or 1) < 1]
    if not (losses and tops[1:]):
        return []
    return [" It slows down most for ", min(losses, key=lambda top: top.estimates["speedup"].value), "."]


def _early_peak(all_series: list[list[MeasuredCell]]) -> Iterator[Finding]:
    """Say where speed peaks before the most workers, which the two ends of a series would hide."""
    peaks = []
    for series in all_series:
        best = max(series, key=lambda cell: cell.estimates["speedup"].value)
        if series[0].workers < best.workers < series[-1].workers:
            lead = speed_ratio(best, series[-1])
            is_clear = lead.value > _CLEAR_IN_ONE_RUN if lead.low is None else lead.low > 1
            if is_clear:
                peaks.append((lead, best, series[-1]))
    if peaks:
        lead, best, top = max(peaks, key=lambda peak: peak[0].value)
        cases = f" in {len(peaks):,} of {len(all_series):,} cases" if all_series[1:] else ""
        yield Finding(
            f"Speed peaks before the most workers{cases}: ",
            best,
            f" gave {figures.times(lead)} the speed of ",
            _by_workers(top),
            ".",
        )


def _judged(speedups: list[Estimate], subject: str) -> str:
    total, size = len(speedups), figures.times_or_span(speedups)
    single = [each for each in speedups if each.low is None]
    gains = [each for each in speedups if (each.low or 0) > 1]
    losses = [each for each in speedups if (each.high or 1) < 1]
    if len(single) == total:
        return f"Single runs cannot tell whether {subject} helps. They gave {size}."
    if not (gains or losses or single):
        cases = f" in any of {total:,} cases" if total > 1 else ""
        allowed = figures.span([end for each in speedups for end in (each.low, each.high) if end is not None])
        return f"No measurable gain from {subject}{cases}. The runs allow {allowed} the speed."
    opening = subject[0].upper() + subject[1:]
    if total in (len(gains), len(losses)):
        cases = f" in all {total:,} cases" if total > 2 else " in both cases" if total == 2 else ""
        return f"{opening} {'helps' if gains else 'slows training down'}{cases}: {size} the speed."
    clear = {"helps": gains, "slows training down": losses}
    unclear = {
        "makes no measurable difference": total - len(gains) - len(losses) - len(single),
        "cannot be judged from single runs": len(single),
    }
    claims = [
        f"{verb} in {len(each):,} ({figures.times_or_span(each)})" for verb, each in clear.items() if each
    ]
    claims += [f"{verb} in {count:,}" for verb, count in unclear.items() if count]
    return f"Of {total:,} cases, {subject} {', '.join(claims[:-1])}, and {claims[-1]}."


def ranked_scaling(section: Section) -> Iterator[Finding]:
    """Rank the series that span the same worker counts, since efficiency falls with every doubling."""
    if len(section.series) < 2:
        yield from (Finding(*_speedup(series)) for series in section.series)
        return
    ((usual, count),) = Counter(map(_span, section.series)).most_common(1)
    alike = [series for series in section.series if _span(series) == usual]
    if count < 2 or not are_comparable(series[0] for series in alike):
        return
    yield from _ranked(alike)
    if others := [series for series in section.series if _span(series) != usual]:
        base, top = others[0][0], others[0][-1]
        subject = f"{len(others):,} series span" if others[1:] else "One series spans"
        yield Finding(
            f"{subject} other counts of workers, and cannot be ranked with the rest: ",
            top,
            f" has an efficiency of {_efficiency(others[0]).value:.0f}% against ",
            _by_workers(base),
            ", for example." if others[1:] else ".",
        )


def _ranked(alike: list[list[MeasuredCell]]) -> Iterator[Finding]:
    ordered = sorted(alike, key=lambda series: -_efficiency(series).value)
    best, worst = ordered[0], ordered[-1]
    ranked = [
        ("Worst", "lowest", worst, all(_scales_better(other, worst) for other in ordered[:-1])),
        ("Best", "highest", best, all(_scales_better(best, other) for other in ordered[1:])),
    ]
    if not any(stands_apart for *_, stands_apart in ranked):
        low, high = (f"{_efficiency(series).value:.0f}%" for series in (worst, best))
        opening = f"Scaling efficiency against {labels.placement(best[0].planned)}"
        if low == high:
            more = f", and for {len(alike) - 2:,} more series." if alike[2:] else "."
            yield Finding(f"{opening} is {low} for ", best[-1], " and for ", worst[-1], more)
        else:
            closing = "); the runs cannot tell either from the next series."
            yield Finding(f"{opening} runs from {low} (", worst[-1], f") to {high} (", best[-1], closing)
        return
    for rank, extreme, series, stands_apart in ranked:
        if stands_apart:
            yield Finding(f"{rank} measured scaling, ", *_speedup(series))
        else:
            opening = f"The {extreme} scaling efficiency, {_efficiency(series).value:.0f}%, was measured for "
            yield Finding(opening, series[-1], ", but the runs cannot tell it from the next series.")


def _span(series: list[MeasuredCell]) -> tuple[int, int]:
    return series[0].workers, series[-1].workers


def _efficiency(series: list[MeasuredCell]) -> Estimate:
    return series[-1].estimates["scaling_efficiency"]


def _scales_better(one: list[MeasuredCell], other: list[MeasuredCell]) -> bool:
    low, high = _efficiency(one).low, _efficiency(other).high
    return low is not None and high is not None and low > high


def _speedup(series: list[MeasuredCell]) -> list[Part]:
    base, top = series[0], series[-1]
    what = "speed" if top.better("throughput") == "lower" else "throughput"
    return [
        Link(": ".join(filter(None, [top.series_label, labels.placement(top.planned)])), top),
        f" give {figures.times(top.estimates['speedup'])} the {what} of ",
        _by_workers(base),
        f", an efficiency of {_efficiency(series).value:.0f}%.{weak_basis([base, top])}",
    ]


def _by_workers(cell: MeasuredCell) -> Link:
    """Link to a cell of a series that the sentence has named already."""
    return Link(labels.placement(cell.planned), cell)
