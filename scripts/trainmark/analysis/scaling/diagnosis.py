"""Says from a breakdown why a cell is not faster."""

import statistics

from trainmark.analysis.measured_cell import Diagnosis, MeasuredCell
from trainmark.analysis.scaling.efficiency import scaling_figures

CAUSES = ("input", "compute", "communication", "waiting")
# Below this many percent, of efficiency or of a step, nothing is blamed.
_WORTH_A_WORD = 10

_NAMES = {
    "input": "waiting for input",
    "compute": "slower compute per worker",
    "communication": "communication",
    "waiting": "waiting for the slowest rank",
}
_REMEDIES = {
    "input": "Cache or prefetch the data, or give each worker more threads.",
    "compute": "The workers share memory bandwidth, caches or a power limit, or their batches got small. "
    "Spread them over more nodes, or raise the batch per worker.",
    "communication": "Raise the batch per worker, try fp16_allreduce, or use a faster transport or link.",
    "waiting": "Check that device for other load or throttling, and the shards for uneven work.",
}


def diagnose(cell: MeasuredCell, baseline: MeasuredCell | None) -> Diagnosis | None:
    if not (parts := _step_parts(cell)):
        return None
    lost = _lost_efficiency(cell, baseline) if baseline and baseline is not cell else {}
    if sum(lost.values()) >= _WORTH_A_WORD:
        cause = max(lost, key=lost.__getitem__)
        text = (
            f"Of the {sum(lost.values()):.0f} points of efficiency that are lost, "
            f"{lost[cause]:.0f} go to {_NAMES[cause]}."
        )
    else:
        cause = max((name for name in parts if name != "compute"), key=parts.__getitem__)
        share = 100 * parts[cause] / sum(parts.values())
        text = f"{share:.0f}% of a step goes to {_NAMES[cause]}."
        if share < _WORTH_A_WORD:
            cause, text = "", f"Compute takes {100 * parts['compute'] / sum(parts.values()):.0f}% of a step."
    training, remedy = cell.planned.spec.training, _REMEDIES.get(cause, "")
    if not (training and training.can_compress and not training.fp16_allreduce):
        remedy = remedy.replace(" try fp16_allreduce,", "")
    sentences = [text, _slow_rank(cell), remedy]
    text = " ".join(filter(None, sentences))
    return Diagnosis(cause, text, parts, lost)


def _step_parts(cell: MeasuredCell) -> dict[str, float]:
    """Milliseconds of a step by cause; empty without a breakdown."""
    if (
        not (training := cell.planned.spec.training)
        or training.profile != "breakdown"
        or "waiting_time" not in cell.samples
    ):
        return {}
    return {cause: statistics.mean(cell.samples[f"{cause}_time"].values()) for cause in CAUSES}


def slowest_rank(cell: MeasuredCell) -> int | None:
    """The rank that most repeats name. A mean of ranks would name a bystander."""
    named = list(cell.samples.get("slowest_rank", {}).values())
    rank = statistics.mode(named) if named else None
    return int(rank) if rank is not None and 2 * named.count(rank) > len(cell.counted) else None


def _lost_efficiency(cell: MeasuredCell, baseline: MeasuredCell) -> dict[str, float]:
    """Shares out the measured loss by how much each part of the step has grown."""
    now, before = _step_parts(cell), _step_parts(baseline)
    if not before:
        return {}
    # Under strong scaling an ideal step shrinks with the batch.
    ideal = cell.settings.batch_size / baseline.settings.batch_size
    growth = {cause: max(0.0, now[cause] - ideal * before[cause]) for cause in CAUSES}
    lost = 100 - scaling_figures(cell, baseline)["scaling_efficiency"].value
    if lost <= 0 or not any(growth.values()):
        return {}
    return {cause: lost * ms / sum(growth.values()) for cause, ms in growth.items()}


def _slow_rank(cell: MeasuredCell) -> str:
    if (rank := slowest_rank(cell)) is None:
        return ""
    runs = [run for run in cell.runs if cell.samples["slowest_rank"].get(run.repeat) == rank]
    places = dict.fromkeys(run.timeline.workers.get(rank, "an unknown host") for run in runs)
    return f"The slowest is rank {rank}, on {' or '.join(places)}."
