"""Turns reports/runs.csv into reports/summary.csv, and draws the conclusions."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from trainmark.analysis import scaling
from trainmark.analysis.cells import Cell, collect_cells
from trainmark.analysis.checks import run_checks, without_baselines
from trainmark.analysis.comparisons import report_comparisons
from trainmark.analysis.diagnosis import diagnose, slowest_rank
from trainmark.analysis.intervals import Estimate, mean_interval
from trainmark.analysis.layers import layer_rows
from trainmark.analysis.notices import cell_notices, disturbances, mixed_hardware
from trainmark.analysis.peers import slow_nodes
from trainmark.analysis.warnings import Warnings
from trainmark.schema.files import LAYERS_CSV, RUNS_CSV, SUMMARY_CSV
from trainmark.schema.handover import LAYER_COLUMNS, SUMMARY_COLUMNS, Analysis, Extraction, Notice, Series
from trainmark.schema.metric import DERIVED_UNITS
from trainmark.store.tables import read_table, write_table


def aggregate_metrics(scratch: Path) -> None:
    extraction, runs = Extraction.read(scratch), read_table(RUNS_CSV)
    plan = extraction.plan
    cells = collect_cells(plan, extraction, runs)
    analysis = Analysis(series=[], notices=list(_notices(cells)))
    baselines = {}
    for series in scaling.find_series(cells):
        analysis.notices += [_about(cell, text) for cell, text in scaling.caveats(series)]
        if members := scaling.comparable(series):
            baselines.update({id(member): members[0] for member in members})
            analysis.series.append(
                Series(benchmark=series[0].entry.benchmark, cells=[m.entry.cell for m in members])
            )
    rows: list[dict[str, object]] = []
    for cell in cells:
        estimates = _estimates(cell, baselines.get(id(cell)))
        rows += _rows(cell, estimates)
        analysis.checks += run_checks(cell, estimates, baselines.get(id(cell)) is cell)
        analysis.diagnoses += filter(None, [diagnose(cell, baselines.get(id(cell)))])
    analysis.checks = without_baselines(analysis.checks)
    warnings, column = Warnings(cells, extraction.notices + analysis.notices), plan.warnings_column
    runs = [
        row | {column: warnings.of_run(row["benchmark"], row["cell"], int(row["repeat"]))} for row in runs
    ]
    rows = [row | {column: warnings.of_cell(str(row["benchmark"]), str(row["cell"]))} for row in rows]
    analysis.comparisons = list(report_comparisons(plan, runs))
    write_table(RUNS_CSV, list(runs[0]), runs)
    write_table(SUMMARY_CSV, [*SUMMARY_COLUMNS, *plan.setting_columns, column], rows)
    if layers := layer_rows(cells):
        write_table(LAYERS_CSV, list(dict.fromkeys(LAYER_COLUMNS + plan.setting_columns)), layers)
    else:
        LAYERS_CSV.unlink(missing_ok=True)
    analysis.write(scratch)


def _notices(cells: list[Cell]) -> Iterator[Notice]:
    benchmarks = defaultdict(list)
    for cell in cells:
        benchmarks[cell.entry.benchmark].append(cell)
        yield from (_about(cell, text) for text in cell_notices(cell))
        yield from (_about(cell, text) for text in disturbances(list(cell.counted.values())))
    for name, members in benchmarks.items():
        yield from (_about(cell, text, is_finding=True) for cell, text in slow_nodes(members))
        if text := mixed_hardware(members):
            yield Notice(benchmark=name, text=text)


def _about(cell: Cell, text: str, is_finding: bool = False) -> Notice:
    return Notice(benchmark=cell.entry.benchmark, cell=cell.entry.cell, text=text, is_finding=is_finding)


def _estimates(cell: Cell, baseline: Cell | None) -> dict[str, Estimate]:
    estimates = {metric: mean_interval(cell.values(metric)) for metric in cell.samples}
    if cell.entry.spec.is_training and "slowest_rank" in estimates:
        del estimates["slowest_rank"]
        if (rank := slowest_rank(cell)) is not None:
            estimates["slowest_rank"] = Estimate(rank)
    return estimates | (scaling.scaling_figures(cell, baseline) if baseline else {})


def _rows(cell: Cell, estimates: dict[str, Estimate]) -> Iterator[dict[str, object]]:
    entry = cell.entry
    shared = {"benchmark": entry.benchmark, "cell": entry.cell, "status": cell.status, "reason": cell.reason}
    for metric, (value, low, high) in estimates.items():
        n = len(cell.values("throughput" if metric in DERIVED_UNITS else metric))
        numbers = {"n": n, "value": value, "ci_low": low, "ci_high": high}
        yield {
            **shared,
            "metric": metric,
            "unit": (DERIVED_UNITS | cell.units)[metric],
            **numbers,
            **entry.columns,
        }
    if not estimates:
        yield {**shared, **entry.columns}
