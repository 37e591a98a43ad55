"""What the reader of a cell's numbers should know."""

from collections.abc import Iterator

from trainmark.analysis.cells import Cell, hardware_models
from trainmark.analysis.intervals import outliers, repeats_needed, spread
from trainmark.common.handover import Plan
from trainmark.train import catalog

_WIDE_SPREAD, _WANTED_MARGIN = 0.1, 0.05
# In percent of a run's cores.
_DISTURBANCES = {
    "other_load": (
        10,
        "Other programs took up to {:.0f}% of its cores. Stop them, and measure again with rerun.",
    ),
    "steal": (
        5,
        "The hypervisor kept up to {:.0f}% of its cores' time. Use dedicated cores, or more repeats.",
    ),
}


def mixed_hardware(cells: list[Cell]) -> str:
    """For the cells of one benchmark."""
    models = [hardware_models(record) for cell in cells for record in cell.counted.values()]
    kinds = [sorted(set(filter(None, names))) for names in zip(*models, strict=True)]
    mixed = [f"{len(names)} kinds of hardware ({'; '.join(names)})" for names in kinds if len(names) > 1]
    return (
        f"These cells ran on {mixed[-1]}, which is part of every difference. Set constraint, or rerun."
        if mixed
        else ""
    )


def cell_notices(cell: Cell, plan: Plan) -> Iterator[str]:
    good = sum(run.status == "ok" for run in cell.runs)
    if good > len(cell.counted):
        yield (
            f"Only the {len(cell.counted)} of {good} repeats on the newest run's hardware count. "
            "Measure all again with rerun."
        )
    if cell.oversubscribed:
        needed = max(catalog.worker_counts(cell.entry.spec.settings)) * cell.entry.spec.settings["threads"]
        cores = min(record.hardware.get("cores", 0) for record in cell.counted.values())
        yield (
            f"Oversubscribed: {needed} threads shared {cores} cores, so it is left out of scaling figures. "
            "Use fewer workers or threads."
        )
    samples = cell.samples.get(cell.headline, {})
    if (noise := spread(cell.values(cell.headline))) > _WIDE_SPREAD:
        yield (
            f"Its {cell.headline} spreads by {noise:.0%} between runs. "
            f"An interval of ±5% needs {repeats_needed(noise, _WANTED_MARGIN)} repeats, or a quieter machine."
        )
    for name, (limit, text) in _DISTURBANCES.items():
        if (
            worst := max((getattr(record, name) or 0 for record in cell.counted.values()), default=0)
        ) >= limit:
            yield text.format(worst)
    if shared := sorted({gpu for record in cell.counted.values() for gpu in record.shared_gpus}):
        yield f"Someone else used {', '.join(shared)} during a run. Free it, and measure again with rerun."
    for position in outliers(list(samples.values())):
        repeat, value = list(samples.items())[position]
        yield f"Repeat {repeat} is an outlier ({cell.headline} {value:.4g}), and is kept. Check its log."
    if changes := _changes_since(cell, plan):
        yield f"Changed since it was measured: {'; '.join(changes)}. Measure again with rerun or a new tag."


def _changes_since(cell: Cell, plan: Plan) -> list[str]:
    if cell.entry.files or plan.inherited_env is None:
        return []
    on_gpu = cell.entry.spec.settings["device"] == "gpu"
    parts = ["cpu", "cores", "memory_gib", *(["gpu", "driver"] if on_gpu else [])] if plan.hardware else []
    current = {name: plan.hardware[name] for name in parts} | plan.inherited_env
    overridden = cell.entry.spec.settings.get("env", {}).keys()
    changes = []
    for record in cell.counted.values():
        then = {name: record.hardware.get(name) for name in parts} | record.inherited_env
        changes += [
            f"{name} was {then.get(name) or 'unset'}, and is {current.get(name) or 'unset'}"
            for name in sorted((then.keys() | current.keys()) - overridden)
            if then.get(name) != current.get(name)
        ]
    return list(dict.fromkeys(changes))
