"""Says why a cell is not faster, and what to try."""

from trainmark.analysis.measured_cell import Diagnosis, MeasuredCell, StepPart

_NAMES = {
    StepPart.INPUT: "waiting for input",
    StepPart.COMPUTE: "slower compute per worker",
    StepPart.COMMUNICATION: "communication",
    StepPart.WAITING: "waiting for the slowest rank",
}
_REMEDIES = {
    StepPart.INPUT: "Cache or prefetch the data, or give each worker more threads.",
    StepPart.COMPUTE: "The workers share memory bandwidth, caches or a power limit, or their batches got "
    "small. Spread them over more nodes, or raise the batch per worker.",
    StepPart.COMMUNICATION: "Raise the batch per worker,{compression} or use a faster transport or link.",
    StepPart.WAITING: "Check that device for other load or throttling, and the shards for uneven work.",
}


def diagnosis_text(cell: MeasuredCell) -> str:
    if not (found := cell.diagnosis):
        return ""
    training = cell.planned.spec.training
    can_compress = training and training.can_compress and not training.fp16_allreduce
    remedy = _REMEDIES[found.bottleneck] if found.bottleneck else ""
    remedy = remedy.format(compression=" try fp16_allreduce," if can_compress else "")
    return " ".join(filter(None, [_bottleneck(found), _slowest_rank(cell, found.slowest_rank), remedy]))


def _bottleneck(found: Diagnosis) -> str:
    part, step = found.bottleneck, sum(found.parts.values())
    if part is None:
        return f"Compute takes {100 * found.parts[StepPart.COMPUTE] / step:.0f}% of a step."
    if found.is_about_scaling:
        return (
            f"Of the {sum(found.lost.values()):.0f} points of efficiency that are lost, "
            f"{found.lost[part]:.0f} go to {_NAMES[part]}."
        )
    return f"{100 * found.parts[part] / step:.0f}% of a step goes to {_NAMES[part]}."


def _slowest_rank(cell: MeasuredCell, rank: int | None) -> str:
    if rank is None:
        return ""
    runs = [run for run in cell.runs if cell.samples["slowest_rank"].get(run.repeat) == rank]
    places = dict.fromkeys(run.timeline.workers.get(rank, "an unknown host") for run in runs)
    return f"The slowest is rank {rank}, on {' or '.join(places)}."
