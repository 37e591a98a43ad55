"""Finds from a breakdown why a cell is not faster."""

import statistics

from trainmark.analysis.measured_cell import Diagnosis, MeasuredCell, StepPart
from trainmark.analysis.scaling.efficiency import scaling_figures

# Below this many percent, of efficiency or of a step, nothing is blamed.
_NOTABLE_PERCENT = 10


def diagnose(cell: MeasuredCell, baseline: MeasuredCell | None) -> Diagnosis | None:
    if not (parts := _step_parts(cell)):
        return None
    lost = _lost_efficiency(cell, baseline) if baseline and baseline is not cell else {}
    bottleneck: StepPart | None
    if is_about_scaling := sum(lost.values()) >= _NOTABLE_PERCENT:
        bottleneck = max(lost, key=lost.__getitem__)
    else:
        largest = max((part for part in parts if part is not StepPart.COMPUTE), key=parts.__getitem__)
        bottleneck = largest if 100 * parts[largest] / sum(parts.values()) >= _NOTABLE_PERCENT else None
    return Diagnosis(bottleneck, is_about_scaling, parts, lost, slowest_rank(cell))


def _step_parts(cell: MeasuredCell) -> dict[StepPart, float]:
    """Return the milliseconds of each part of a step, or nothing without a breakdown."""
    if (
        not (training := cell.planned.spec.training)
        or training.profile != "breakdown"
        or "waiting_time" not in cell.samples
    ):
        return {}
    return {part: statistics.mean(cell.samples[f"{part}_time"].values()) for part in StepPart}


def slowest_rank(cell: MeasuredCell) -> int | None:
    """Return the rank that most repeats name. A mean of ranks would name a bystander."""
    named = list(cell.samples.get("slowest_rank", {}).values())
    rank = statistics.mode(named) if named else None
    return int(rank) if rank is not None and 2 * named.count(rank) > len(cell.counted) else None


def _lost_efficiency(cell: MeasuredCell, baseline: MeasuredCell) -> dict[StepPart, float]:
    """Share out the measured loss by how much each part of the step has grown."""
    now, before = _step_parts(cell), _step_parts(baseline)
    if not before:
        return {}
    # Under strong scaling an ideal step shrinks with the batch.
    ideal = cell.settings.batch_size / baseline.settings.batch_size
    growth = {part: max(0.0, now[part] - ideal * before[part]) for part in StepPart}
    lost = 100 - scaling_figures(cell, baseline)["scaling_efficiency"].value
    if lost <= 0 or not any(growth.values()):
        return {}
    return {part: lost * ms / sum(growth.values()) for part, ms in growth.items()}
