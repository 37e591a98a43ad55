"""The time of each layer, over a cell's repeats."""

from collections import defaultdict

from trainmark.analysis.cells import Cell
from trainmark.analysis.intervals import mean_interval


def layer_rows(cells: list[Cell]) -> list[dict[str, object]]:
    rows = []
    for cell in cells:
        repeats = defaultdict(list)
        for run in cell.runs:
            for layer in run.layers if run.repeat in cell.counted else []:
                repeats[layer.position].append(layer)
        for measured in repeats.values():
            row = {
                "benchmark": cell.entry.benchmark,
                "cell": cell.entry.cell,
                "n": len(measured),
                "unit": "ms",
            }
            row |= measured[0].model_dump()
            for phase in ("forward", "backward"):
                estimate = mean_interval([getattr(layer, f"{phase}_time") for layer in measured])
                row |= zip((f"{phase}_time", f"{phase}_ci_low", f"{phase}_ci_high"), estimate, strict=True)
            rows.append(cell.entry.columns | row)
    return rows
