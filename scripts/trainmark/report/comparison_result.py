"""Turns comparisons and their causes into what `ab` and `compare` put out besides their tables."""

from collections.abc import Sequence
from typing import NamedTuple

from trainmark.analysis.compare.comparison import Change, Comparison, ExitStatus, Verdict, worst_status
from trainmark.analysis.why.causes import Cause as FoundCause
from trainmark.analysis.why.explanation import Explained
from trainmark.report.markdown_text import escape
from trainmark.report.result_formats import Cause, CellResult, Result
from trainmark.report.sentences import why
from trainmark.report.sentences.comparison_text import worst_first

OLD_SIDE = "the old side"


class ExplainedChange(NamedTuple):
    change: Change
    explained: Explained


def causes_markdown(change: ExplainedChange) -> str:
    heading = escape(f"Where the time goes in {change.change.label}")
    return f"## {heading}\n\n{why.as_markdown(change.explained.explanation, 'the new side', OLD_SIDE)}"


def result_of(
    comparisons: Sequence[Comparison],
    strict: bool,
    allow_missing: bool,
    explained: Sequence[ExplainedChange] = (),
) -> Result:
    """Return the cells in the order of the tables. The verdict is the worst of those that give the status."""
    status = worst_status(each.exit_status(strict, allow_missing) for each in comparisons)
    causes = {id(change): each.explanation.causes for change, each in explained}
    cells = [
        _cell(change, comparison, change.exit_status(strict, allow_missing), causes.get(id(change), []))
        for comparison in comparisons
        for change in worst_first(comparison)
    ]
    verdicts = {cell.verdict for cell in cells if cell.exit_status == status}
    if status is ExitStatus.PASSED:
        verdicts.discard(Verdict.MISSING)  # these were dropped
    return Result(next((each for each in Verdict if each in verdicts), Verdict.INCONCLUSIVE), status, cells)


def _cell(change: Change, comparison: Comparison, status: ExitStatus, causes: list[FoundCause]) -> CellResult:
    low, high = change.interval or (None, None)
    return CellResult(
        name=change.label,
        verdict=change.verdict,
        metric=change.metric or comparison.metric,
        unit=change.unit or None,
        value=change.new,
        ci_low=change.new_interval[0],
        ci_high=change.new_interval[1],
        ratio=change.ratio,
        ratio_low=low,
        ratio_high=high,
        samples_per_step=change.samples_per_step,
        tokens_per_step=change.tokens_per_step,
        why=[Cause(each.kind, each.name, each.ms, each.ci_low, each.ci_high) for each in causes],
        reason="; ".join(map(str, filter(None, [change.reason, *change.caveats]))) or None,
        exit_status=status,
    )
