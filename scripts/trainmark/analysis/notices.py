"""What the reader of a cell's numbers should know."""

from collections.abc import Iterator

from trainmark.analysis.cells import Cell
from trainmark.analysis.intervals import outliers
from trainmark.common.handover import Plan
from trainmark.train import catalog


def cell_notices(cell: Cell, plan: Plan) -> Iterator[str]:
    good = sum(run.status == "ok" for run in cell.runs)
    if good > len(cell.counted):
        yield (
            f"Only the {len(cell.counted)} of {good} repeats on the newest run's hardware count. "
            "Measure all again with rerun."
        )
    if cell.oversubscribed:
        needed = max(catalog.worker_counts(cell.entry.spec.settings)) * cell.entry.spec.settings["threads"]
        cores = min(record.hardware["cores"] for record in cell.counted.values())
        yield (
            f"Oversubscribed: {needed} threads shared {cores} cores, so it is left out of scaling figures. "
            "Use fewer workers or threads."
        )
    samples = cell.samples.get(cell.headline, {})
    for position in outliers(list(samples.values())):
        repeat, value = list(samples.items())[position]
        yield f"Repeat {repeat} is an outlier ({cell.headline} {value:.4g}), and is kept. Check its log."
    if changes := _changes_since(cell, plan):
        yield f"Changed since it was measured: {'; '.join(changes)}. Measure again with rerun or a new tag."


def _changes_since(cell: Cell, plan: Plan) -> list[str]:
    on_gpu = cell.entry.spec.settings["device"] == "gpu"
    parts = ["cpu", "cores", "memory_gib", *(["gpu", "driver"] if on_gpu else [])]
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
