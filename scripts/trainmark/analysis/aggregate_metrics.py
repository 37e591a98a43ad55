"""Turns reports/runs.csv into reports/summary.csv."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from trainmark.analysis import scaling
from trainmark.analysis.cells import Cell, collect_cells, read_table
from trainmark.analysis.diagnosis import diagnose, slowest_rank
from trainmark.analysis.intervals import Estimate, mean_interval
from trainmark.analysis.layers import layer_table
from trainmark.analysis.notices import cell_notices
from trainmark.common.files import LAYERS_CSV, RUNS_CSV, SUMMARY_CSV, write_atomically
from trainmark.common.handover import SUMMARY_COLUMNS, Analysis, Extraction, Notice, Plan, Series
from trainmark.common.metric import DERIVED_UNITS


def aggregate_metrics(scratch: Path) -> None:
    plan = Plan.read(scratch)
    cells = collect_cells(plan, Extraction.read(scratch), read_table(RUNS_CSV))
    remarks = [(cell, text) for cell in cells for text in cell_notices(cell, plan)]
    baselines, found = {}, []
    for series in scaling.find_series(cells):
        remarks += scaling.caveats(series)
        if members := scaling.comparable(series):
            baselines.update({id(member): members[0] for member in members})
            found.append(Series(benchmark=series[0].entry.benchmark, cells=[m.entry.cell for m in members]))
    rows = [row for cell in cells for row in _rows(cell, baselines.get(id(cell)))]
    table = pd.DataFrame(rows, columns=SUMMARY_COLUMNS + plan.setting_columns)
    _write(SUMMARY_CSV, table)
    layers = layer_table(cells, plan.setting_columns)
    if layers.empty:
        LAYERS_CSV.unlink(missing_ok=True)
    else:
        _write(LAYERS_CSV, layers)
    notices = [Notice(benchmark=c.entry.benchmark, cell=c.entry.cell, text=text) for c, text in remarks]
    diagnoses = list(filter(None, (diagnose(cell, baselines.get(id(cell))) for cell in cells)))
    Analysis(series=found, diagnoses=diagnoses, notices=notices).write(scratch)


def _write(path: Path, table: pd.DataFrame) -> None:
    write_atomically(path, table.to_csv(index=False, float_format="%.15g", lineterminator="\n"))


def _rows(cell: Cell, baseline: Cell | None) -> Iterator[dict[str, object]]:
    entry = cell.entry
    shared = {"benchmark": entry.benchmark, "cell": entry.cell, "status": cell.status, "reason": cell.reason}

    def row(metric: str, unit: str, n: int, estimate: Estimate) -> dict[str, object]:
        numbers = {"n": n, "value": estimate.value, "ci_low": estimate.low, "ci_high": estimate.high}
        return {**shared, "metric": metric, "unit": unit, **numbers, **entry.columns}

    for metric, samples in cell.samples.items():
        if metric != "slowest_rank":
            yield row(metric, cell.units[metric], len(samples), mean_interval(list(samples.values())))
        elif (rank := slowest_rank(cell)) is not None:
            yield row(metric, "", list(samples.values()).count(rank), Estimate(rank))
    if baseline:
        for metric, estimate in scaling.scaling_figures(cell, baseline).items():
            yield row(metric, DERIVED_UNITS[metric], len(cell.samples["throughput"]), estimate)
    if not cell.samples:
        yield {**shared, **entry.columns}
