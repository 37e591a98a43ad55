"""Sets the two sides of a comparison's row next to each other, for the page's dialog."""

from collections.abc import Iterator

from trainmark.analysis.compare.compared_cells import ComparedCell
from trainmark.analysis.compare.comparison import Change, Comparison
from trainmark.analysis.compare.differences import differences
from trainmark.analysis.result import Analysis
from trainmark.report.dialogs import Dialog
from trainmark.report.sentences import comparison_text, wording
from trainmark.report.sentences.figures import number, percent_change

# A row's name, and its text on one side.
_Facts = dict[str, str]


def dialogs(analysis: Analysis) -> Iterator[Dialog]:
    for position, comparison in enumerate(analysis.comparisons, start=1):
        for change in comparison.changes:
            new = change.sides[1]
            yield Dialog(
                key=comparison_text.key(position, change),
                title=change.label,
                status=change.verdict,
                paragraphs=[f"{comparison.title}.", *_paragraphs(change, comparison)],
                header=["", "old", "new"],
                rows=list(_rows(change, comparison)),
                cell=f"{new.benchmark}/{new.id}" if new else "",
            )


def _paragraphs(change: Change, comparison: Comparison) -> Iterator[str]:
    if change.ratio:
        ends = " to ".join(map(percent_change, change.interval or ()))
        interval = f" (90% interval: {ends})" if ends else ""
        metric = comparison_text.changed_metric(change, comparison)
        yield f"The change in {metric} is {percent_change(change.ratio)}{interval}."
    if change.detectable is not None:
        yield f"These runs would likely detect a slowdown of {change.detectable:.1%}."
    for remark in filter(None, [change.reason, *change.caveats]):
        text = str(remark).rstrip(".")
        yield f"{text[:1].upper()}{text[1:]}."


def _rows(change: Change, comparison: Comparison) -> Iterator[list[str]]:
    """Yield the values and runs of both sides, and then the settings and facts in which they differ."""
    old, new = change.sides
    metric = wording.title(change.metric or comparison.metric)
    before, after = (
        _results(old, change.old, change.unit, metric),
        _results(new, change.new, change.unit, metric),
    )
    for name in before | after:
        if before.get(name) or after.get(name):
            yield [name, before.get(name, ""), after.get(name, "")]
    if old and new:
        for found in differences({old: new}):
            yield [found.name, *(", ".join(sorted(values)) or "none" for values in (found.old, found.new))]
        if old.id != new.id:
            yield ["id", old.id, new.id]


def _results(side: ComparedCell | None, mean: float | None, unit: str, metric: str) -> _Facts:
    if side is None:
        return {}
    started = sorted(row.started for row in side.run_rows if row.started)
    return {
        metric: "" if mean is None else f"{number(mean)} {unit}",
        "single runs": f"{', '.join(map(number, side.numbers))} {side.unit}" if side.numbers else "",
        "runs that are ok": f"{side.ok_repeats} of {side.repeats}",
        "first bad run": side.trouble,
        "last run (UTC)": started[-1][:16].replace("T", " ") if started else "",
    }
