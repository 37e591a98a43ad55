"""Puts the result of a bisection into sentences, and into the keys that it adds to the JSON."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from trainmark.analysis.compare.bisection import MOST_OF_THE_LOSS, WORKING_TREE, Bisection, Outcome
from trainmark.analysis.compare.comparison import Change
from trainmark.messages.errors import counted
from trainmark.report.markdown_text import escape
from trainmark.report.sentences.figures import percent_change

_MORE_TIME = "Raise --budget, or shorten the runs with seconds."
# For each outcome that leaves a range, the heading, and what follows the range.
_RANGES = {
    Outcome.HIDDEN_BY_BROKEN_COMMITS: (
        "Commits that do not run hide the first slow commit",
        "Standard error says what went wrong with each commit.",
    ),
    Outcome.OUT_OF_TIME: (
        "The budget ran short before the first slow commit was known",
        f"Fresh runs have not confirmed this range. {_MORE_TIME}",
    ),
    Outcome.NOT_CONFIRMED: (
        "The first slow commit could not be told from the noise",
        "Fresh runs confirmed no suspect. Lengthen the runs with seconds, or use a quieter machine.",
    ),
    Outcome.SPREAD: (
        "The slowdown is spread over several commits",
        "Where the losses add up to a slowdown, the commit alone is not slower by the threshold. "
        "To find smaller steps, lower --threshold.",
    ),
}


@dataclass
class Blame:
    """A bisection, with what a reader needs to know of its cell and its commits."""

    found: Bisection
    # The cell that was searched by, as the first comparison has it.
    cell: Change | None = None
    # The short hash and the subject of the commits that are named.
    titles: dict[str, str] = field(default_factory=dict)
    other_slower_cells: int = 0

    def ratio_of(self, loss: float) -> float:
        is_rate = self.cell and (self.cell.ratio or 1) < 1
        return math.exp(-loss if is_rate else loss)


def as_markdown(blame: Blame) -> str:
    heading, *sentences = _sentences(blame)
    return f"## {escape(heading)}\n\n{escape(' '.join(sentences))}\n"


def as_json(blame: Blame) -> dict[str, Any]:
    found = blame.found
    commit = found.first_slow_commit
    return {
        "first_slow_commit": None if commit == WORKING_TREE else commit,
        "bisect": {
            "outcome": found.outcome,
            "cell": blame.cell and blame.cell.label,
            "suspects": found.suspects,
            "before": found.before or None,
            "ratio": found.loss and blame.ratio_of(found.loss.value),
            "merge": found.merge or None,
            "skipped": found.skipped,
        },
    }


def _sentences(blame: Blame) -> Iterator[str]:
    """Yield the heading, and then the sentences below it."""
    found, titles = blame.found, blame.titles
    if blame.cell is None:
        yield from ("No commit to search for", "No cell was found slower.")
        return
    if found.outcome is Outcome.NO_SLOWDOWN:
        yield from ("No commit to search for", "Both sides are the same commit.")
        return
    if found.outcome is Outcome.NOT_IN_NEW_COMMITS:
        yield "No commit of the new side is slow"
        yield f"The old side is no ancestor of the new one. It has gained speed in {blame.cell.label} since"
        yield f"{titles[found.before]}, where they parted. Merge it, or rebase on it."
        return
    yield from _culprit(blame, blame.cell) if found.outcome is Outcome.FOUND else _range(blame, blame.cell)
    if found.merge:
        yield f"The slowdown came in with the merge {titles[found.merge]}."
    if found.skipped:
        yield f"Could not be measured: {', '.join(titles[commit] for commit in found.skipped)}."
    if blame.other_slower_cells:
        yield f"The search did not follow {counted(blame.other_slower_cells, 'other slower cell')}."


def _culprit(blame: Blame, cell: Change) -> Iterator[str]:
    found = blame.found
    assert found.loss
    assert cell.ratio
    if found.first_slow_commit == WORKING_TREE:
        yield "No commit is slow: the slowdown is in the working tree's uncommitted changes"
    else:
        yield f"First slow commit: {blame.titles[found.suspects[0]]}"
    yield _confirmation(blame, cell)
    if found.loss.high is not None and found.loss.high < MOST_OF_THE_LOSS * abs(math.log(cell.ratio)):
        whole = percent_change(cell.ratio)
        yield f"That is only a part of the whole {whole}, which is spread over several commits."
        if found.first_slow_commit != WORKING_TREE:
            yield f"To find the next, bisect again with {found.suspects[0][:12]} as OLD."


def _range(blame: Blame, cell: Change) -> Iterator[str]:
    found, titles = blame.found, blame.titles
    heading, advice = _RANGES[found.outcome]
    yield heading
    first, last = titles[found.suspects[0]], titles[found.suspects[-1]]
    if len(found.suspects) == 1:
        yield f"The suspect for {cell.label} is {first}."
    else:
        yield f"The suspects for {cell.label} are the {len(found.suspects)} commits from {first} to {last}."
    if found.loss:
        yield _confirmation(blame, cell)
    yield advice


def _confirmation(blame: Blame, cell: Change) -> str:
    found = blame.found
    assert found.loss
    value, *ends = found.loss[:3]
    interval = " to ".join(
        map(percent_change, sorted(blame.ratio_of(end) for end in ends if end is not None))
    )
    return (
        f"In fresh runs of {found.suspects[-1][:12] if found.suspects[1:] else 'it'} against "
        f"{blame.titles[found.before]}, {cell.label} changes by {percent_change(blame.ratio_of(value))} "
        f"({interval})."
    )
