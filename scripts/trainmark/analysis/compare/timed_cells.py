"""Makes a comparison judge two timed commands by their speeds, with the time between epochs."""

from trainmark.analysis.compare.compared_cells import ComparedCell
from trainmark.analysis.compare.comparison import Change, Verdict
from trainmark.analysis.compare.speed import (
    RATE_UNITS,
    SAMPLES,
    Speeds,
    TimedRun,
    TimedRuns,
    speeds,
    timed_runs,
    why_units_disagree,
)
from trainmark.messages.speed import SpeedMessage

# From this share of a loss on, the time between epochs is named as its place.
_MUCH_OF_THE_LOSS = 0.25


def read_speeds(old: ComparedCell, new: ComparedCell) -> Speeds | None:
    """Give both cells the values that are judged, if both are timed and a rate is compared.

    `throughput` stands for the rate that fits both. Any other rate is one that the user has chosen.
    """
    if new.metric not in RATE_UNITS or not all(sides := [timed_runs(old), timed_runs(new)]):
        return None
    chosen = "" if new.metric == SAMPLES else new.metric
    if chosen and not all(sides := [_having(chosen, side) for side in sides]):
        return None
    found = speeds(sides, chosen)
    if not chosen:
        found = found._replace(dispute=why_units_disagree(*sides))
    for cell, values in zip((old, new), found.values, strict=True):
        cell.read(found.metric, values)
    return found


def _having(metric: str, runs: TimedRuns) -> dict[int, TimedRun]:
    return {repeat: run for repeat, run in runs.items() if metric in run.metrics}


def qualify(change: Change, found: Speeds) -> None:
    """Say what the values of a judged cell include. If they lack time that matters, it passes no gate."""
    if found.doubt and not found.dispute and change.verdict is Verdict.SLOWER:
        change.caveats.append(found.doubt)
    elif doubt := found.dispute or found.doubt:
        change.is_final = change.verdict is not Verdict.INCONCLUSIVE
        change.verdict, change.reason, change.blocks_gate = Verdict.INCONCLUSIVE, doubt, True
    elif found.between_epochs:
        old, new = found.between_epochs
        share = _share_of_the_loss(change, found) if change.verdict is Verdict.SLOWER else 0
        if share >= _MUCH_OF_THE_LOSS:
            change.caveats.append(SpeedMessage.SLOWER_BETWEEN_EPOCHS(share=min(share, 1), old=old, new=new))
        else:
            change.caveats.append(SpeedMessage.INCLUDES_BETWEEN_EPOCHS(old=old, new=new))


def _share_of_the_loss(change: Change, found: Speeds) -> float:
    """Return which part of the added time for the same work lies between epochs."""
    assert change.ratio
    old, new = found.shares_between_epochs
    return (new / change.ratio - old) / (1 / change.ratio - 1)
