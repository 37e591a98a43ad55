"""Puts a comparison into sentences and into the rows of a table."""

from collections import defaultdict

from trainmark.analysis.compare.comparison import Change, Comparison, Difference, Verdict, first_few
from trainmark.config.metrics.units import direction
from trainmark.messages.errors import counted
from trainmark.report.sentences.figures import number, percent_change
from trainmark.report.sentences.wording import title

NO_DIFFERENCE = "nothing that was recorded"


def verdict(comparison: Comparison) -> str:
    """Say the worst news in a few words."""
    if not comparison.changes:
        return "Not compared"
    worst, total = worst_first(comparison)[0], len(comparison.changes)
    if worst.blocks_gate:
        return "Could not tell" + (f" in {len(comparison.untested())} of {total} cells" if total > 1 else "")
    alike = comparison.count(worst.verdict)
    share = f" in {alike} of {total} cells" if total > 1 else ""
    if worst.verdict is Verdict.SAME:
        return f"No change beyond {100 * comparison.threshold:g}% in {counted(total, 'cell')}"
    if worst.ratio is None or worst.verdict is Verdict.BROKEN:
        return f"{worst.verdict.capitalize()}{share}"
    size = f"{'up to ' if alike > 1 else ''}{percent_change(worst.ratio)}"
    return f"{worst.verdict.capitalize()}{share}: {changed_metric(worst, comparison)} {size}"


def changed_metric(change: Change, comparison: Comparison) -> str:
    """Name the metric, with its unit where lower is better. Else a rise would read as good news."""
    metric, new = change.metric or comparison.metric, change.sides[1]
    is_lower = direction(metric, change.unit, new.better if new else None) == "lower"
    return f"{title(metric)} ({change.unit})" if is_lower and change.unit else title(metric)


def outcome(comparison: Comparison) -> str:
    if comparison.obstacle:
        return f"{comparison.obstacle}."
    counts = [f"{count} {verdict}" for verdict in Verdict if (count := comparison.count(verdict))]
    metrics = dict.fromkeys(change.metric for change in comparison.changes if change.metric)
    compared = " and ".join(map(title, metrics or [comparison.metric]))
    terms = f"{compared} at a threshold of {100 * comparison.threshold:g}%"
    return f"{', '.join(counts)}, in {terms}."


def sentence(change: Change) -> str:
    size = f", {percent_change(change.ratio)}" if change.ratio else ""
    return f"{change.label} is {change.verdict}{size}" + (f": {why}" if (why := remark(change)) else "")


def remark(change: Change) -> str:
    """Give the reason for a verdict, and its caveats. The remedies of untested cells are listed apart."""
    reason = change.reason.cause if change.reason and not change.is_regression else change.reason
    return "; ".join(map(str, filter(None, [reason, *change.caveats])))


def differences(comparison: Comparison) -> list[str]:
    added = [f"cells only on the new side: {comparison.added_cells}"] if comparison.added_cells else []
    return [*map(difference, comparison.differences), *added] or [NO_DIFFERENCE]


def difference(found: Difference) -> str:
    return f"{found.name} {first_few(found.old)} -> {first_few(found.new)}"


def remedies(comparison: Comparison) -> list[str]:
    """Say what to do about the cells that were not tested, once for all that have the same remedy."""
    groups: dict[str, list[str]] = defaultdict(list)
    for change in comparison.untested():
        if change.reason and change.reason.remedy:
            groups[change.reason.remedy].append(change.label)
    return [
        f"{names[0]}{f' and {len(names) - 1:,} more' if names[1:] else ''}: {remedy}"
        for remedy, names in groups.items()
    ]


def table(comparison: Comparison) -> list[list[str]]:
    """Return the header, and a row for each cell in the order of `worst_first`."""
    units = {change.unit for change in comparison.changes if change.new is not None}
    shared_unit = min(units) if len(units) == 1 else ""
    old, new = (f"{side} ({shared_unit})" if shared_unit else side for side in ("old", "new"))
    return [["cell", "verdict", old, new, "change", "90% interval", "runs", "detectable slowdown"]] + [
        [
            change.label,
            ": ".join(filter(None, [change.verdict, remark(change)])),
            *(
                "" if value is None else f"{number(value)} {'' if shared_unit else change.unit}".strip()
                for value in (change.old, change.new)
            ),
            percent_change(change.ratio) if change.ratio else "",
            " to ".join(map(percent_change, change.interval or ())),
            "{} and {}".format(*change.repeats) if any(change.repeats) else "",
            "" if change.detectable is None else f"{change.detectable:.1%}",
        ]
        for change in worst_first(comparison)
    ]


def key(position: int, change: Change) -> str:
    """Return the name of a row's dialog in the page. `position` counts the report's comparisons from 1."""
    old = change.sides[0]
    return f"comparison-{position}:{f'{old.benchmark}/{old.id}' if old else change.label}"


def worst_first(comparison: Comparison) -> list[Change]:
    def rank(change: Change) -> tuple[bool, int, float]:
        passes = not (change.blocks_gate or change.is_regression)
        return passes, list(Verdict).index(change.verdict), -abs((change.ratio or 1) - 1)

    return sorted(comparison.changes, key=rank)
