"""Says how the machines of a report of several folders compare."""

from collections.abc import Iterator

from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.result import Section
from trainmark.report.finding import Finding, Part
from trainmark.report.sentences import comparison_text, figures, wording

_MOST_DIFFERENCES = 12


def machine_findings(section: Section) -> Iterator[Finding]:
    for each in section.machine_comparisons:
        metric = section.main_metrics[0]
        yield from (Finding(f"No ratio of {each.second} to {each.first}: {why}") for why in each.refusals)
        if compared := [row for row in each.twins if metric in row.ratios]:
            changed = " and ".join(each.changed_settings)
            differences = [*map(comparison_text.difference, each.differences)] or [
                "nothing that was recorded"
            ]
            yield Finding(
                f"{each.second} against {each.first}: {_outcome(compared, metric)}",
                *_extremes(compared, metric),
                f" Their cells also differ in {changed}, which is part of that." if changed else "",
                f" What differs: {wording.shortened(differences, _MOST_DIFFERENCES)}.",
            )
    for each in section.machine_comparisons:
        if lacking := each.without_twin:
            yield Finding(
                lacking[0],
                f" and {len(lacking) - 1:,} more of its cells have" if lacking[1:] else " has",
                f" no ratio, for lack of such a result on {each.first}, the reference. Run one config on "
                "all machines, or name another folder first.",
            )


def _extremes(rows: list[MeasuredCell], metric: str) -> list[Part]:
    lowest, *others = sorted(rows, key=lambda row: row.ratios[metric].estimate.value)
    if not others:
        return [" That is for ", lowest, "."]
    if len({round(row.ratios[metric].estimate.value, 2) for row in rows}) == 1:
        return []
    return [" The ratio is lowest for ", lowest, ", and highest for ", others[-1], "."]


def _outcome(rows: list[MeasuredCell], metric: str) -> str:
    ratios = [row.ratios[metric].estimate for row in rows]
    what = f"{figures.times_or_span(ratios)} the {wording.title(rows[0].ratios[metric].metric)}"
    if all(each.low is None for each in ratios):
        return f"{what}, from single runs."
    above, below = sum((r.low or 0) > 1 for r in ratios), sum((r.high or 1) < 1 for r in ratios)
    if not (above or below):
        return f"{what}; the runs cannot tell the machines apart."
    counts = [f"{word} in {count}" for word, count in (("higher", above), ("lower", below)) if count]
    return f"{what}." if len(rows) == 1 else f"{what}; clearly {' and '.join(counts)} of {len(rows)} cells."
