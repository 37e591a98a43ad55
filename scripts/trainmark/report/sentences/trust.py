"""Says how far a report's numbers can be trusted, by the width of their intervals."""

from collections.abc import Iterable, Iterator

from trainmark.analysis.measured_cell import MeasuredCell

MEASURED_APART = " They were not measured together, so drift of the machine is part of that."


def precision_in_words(cells: list[MeasuredCell]) -> Iterator[str]:
    measured = [cell.estimates[cell.headline] for cell in cells if cell.headline in cell.estimates]
    margins = sorted((e.high - e.value) / abs(e.value) for e in measured if e.high is not None and e.value)
    if margins[1:] and _typical(margins) == _typical(margins[-1:]):
        yield f"The 95% intervals are within {_typical(margins)}."
    elif margins[1:]:
        yield f"The typical 95% interval is {_typical(margins)}, and the widest {_typical(margins[-1:])}."
    elif margins:
        yield f"The 95% interval is {_typical(margins)}."
    ratios = [r.estimate for cell in cells if (r := cell.ratios.get(cell.headline)) and r.is_paired]
    if paired := sorted(ratio.high / ratio.value - 1 for ratio in ratios if ratio.high):
        yield (
            "That includes the drift of the machine, which paired ratios leave out: "
            f"theirs is typically {_typical(paired)}."
        )
    if single := sum(estimate.high is None for estimate in measured):
        yield (
            f"Of {len(measured):,} measured cells, {single:,} had a single run, and so no interval."
            if len(measured) > 1
            else "It rests on a single run, and has no interval."
        )


def weak_basis(cells: Iterable[MeasuredCell]) -> str:
    """Return a caveat for a sentence that rests on these cells, if one of them is stale or partial."""
    for cell in cells:
        if cell.is_stale:
            return " This rests on a stale result."
        if cell.partial_note:
            return f" This rests on a cell with {cell.partial_note}."
    return ""


def _typical(margins: list[float]) -> str:
    median = margins[(len(margins) - 1) // 2]
    return f"±{median:.1%}" if median < 0.01 else f"±{median:.0%}"
