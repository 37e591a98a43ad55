"""Builds the tables that become the CSV files of a report."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from trainmark.analysis.fastest.outcome import search_outcomes
from trainmark.analysis.measured_cell import CheckResult, MeasuredCell, collect_cells
from trainmark.analysis.notices import disturbances
from trainmark.analysis.result import Section
from trainmark.analysis.stats.intervals import mean_interval
from trainmark.extract.result import Extraction, LayerTime
from trainmark.plan.labels import PLACEMENT
from trainmark.schema.columns import (
    CELL_KEY,
    FORECAST_COLUMNS,
    HISTORY_COLUMNS,
    LAYER_COLUMNS,
    MACHINE,
    RATIO_COLUMNS,
    SUMMARY_COLUMNS,
    WARNINGS,
    WARNINGS_SEPARATOR,
)
from trainmark.schema.fastest import FASTEST_COLUMNS, Standing
from trainmark.schema.metric import DERIVED_UNITS
from trainmark.schema.nodes import NODES_COLUMNS, Acceptance, Verdict
from trainmark.schema.plan import Notice, Plan

_PHASES = ("forward", "backward")


def with_warnings(runs: pd.DataFrame, cells: list[MeasuredCell], notices: list[Notice]) -> pd.DataFrame:
    """Add the column `warnings`. A run has those of its cell, but only its own disturbances."""
    warnings = {}
    for cell, own in _notices_of(cells, notices):
        of_all = set(map(str, disturbances(list(cell.counted.values()), cell.benchmark)))
        for repeat in cell.planned.repeat_numbers:
            shared = [each.text for each in own if each.repeat in (None, repeat) and each.text not in of_all]
            disturbed = disturbances([cell.counted[repeat]] if repeat in cell.counted else [], cell.benchmark)
            warnings[cell.benchmark, cell.id, repeat] = _joined([*disturbed, *shared])
    return _with_warnings_by(runs, [*CELL_KEY, "repeat"], warnings)


def runs_with_own_warnings(extraction: Extraction) -> pd.DataFrame:
    """Add the column `warnings` to runs that are not stored, so that none advises to renew a result."""
    warnings = {
        (cell.benchmark, cell.id): _joined(
            [*(each.text for each in own), *disturbances([*cell.counted.values()])]
        )
        for cell, own in _notices_of(collect_cells(extraction), extraction.notices)
    }
    return _with_warnings_by(extraction.runs, CELL_KEY, warnings)


def _with_warnings_by(runs: pd.DataFrame, key: list[str], warnings: Mapping[Any, str]) -> pd.DataFrame:
    return runs.assign(
        **{WARNINGS: [warnings[each] for each in runs[key].itertuples(index=False, name=None)]}
    )


def summary_table(plan: Plan, cells: list[MeasuredCell], notices: list[Notice]) -> pd.DataFrame:
    rows = []
    for cell, own in _notices_of(cells, notices):
        reason = "; ".join(dict.fromkeys(filter(None, [cell.reason, *map(_why_failed, cell.failed_checks)])))
        shared = {"benchmark": cell.benchmark, "cell": cell.id, "status": cell.outcome, "reason": reason}
        shared |= cell.planned.columns | {WARNINGS: _joined(each.text for each in own)}
        figures: list[dict[str, object]] = []
        for metric, (value, low, high) in cell.estimates.items():
            n = len(cell.values("throughput" if metric in DERIVED_UNITS else metric))
            unit = cell.units[metric] if metric in cell.units else DERIVED_UNITS[metric]
            figures.append(
                {"metric": metric, "unit": unit, "n": n, "value": value, "ci_low": low, "ci_high": high}
            )
        rows += [each | shared for each in figures or [{}]]
    return pd.DataFrame(rows, columns=[*SUMMARY_COLUMNS, *plan.setting_columns, WARNINGS], dtype=object)


def _why_failed(check: CheckResult) -> str:
    """Name the metric as the column `metric` does, and leave the value unrounded like the column `value`."""
    limits = " and ".join(f"at {word} {limit:.15g}" for word, limit in check.bound.limits.items())
    subject = "the median of its runs" if check.is_median else "it"
    found = "it has no value" if check.value is None else f"{subject} is {check.value:.15g}"
    return f"{check.bound.metric} must be {limits}, but {check.obstacle or found}"


def ratios_table(plan: Plan, cells: list[MeasuredCell]) -> pd.DataFrame:
    settings = plan.setting_columns
    rows = [
        [
            *(cell.benchmark, cell.id, cell.reference.id, metric, *ratio.estimate, ratio.n),
            "true" if ratio.is_paired else "false",
            *map(cell.planned.columns.get, settings),
        ]
        for cell in cells
        for metric, ratio in {each.metric: each for each in cell.ratios.values()}.items()
    ]
    return _table(rows, RATIO_COLUMNS, settings)


def _table(rows: list[list[Any]], own_columns: list[str], settings: list[str]) -> pd.DataFrame:
    """Make a table with the settings last. One that is named like an own column gets the prefix `param_`."""
    names = [f"param_{name}" if name in own_columns else name for name in settings]
    return pd.DataFrame(rows, columns=[*own_columns, *names], dtype=object)


def history_table(sections: list[Section]) -> pd.DataFrame:
    rows, machines = [], []
    for history in (each for section in sections for each in section.history):
        cell, metric = history.cell, history.metric
        machines += [cell.planned.machine] * len(history.results)
        changes = {step.position: step.after / step.before for step in history.steps}
        for position, (past, estimate) in enumerate(zip(history.results, history.estimates, strict=True)):
            rows.append(
                [
                    *(cell.benchmark, cell.id, past.tag, past.started, metric, past.units[metric]),
                    *(len(past.samples[metric]), *estimate, changes.get(position)),
                    *(past.stored_cell, past.hardware),
                ]
            )
    table = pd.DataFrame(rows, columns=HISTORY_COLUMNS, dtype=object)
    return table.assign(**{MACHINE: machines}) if any(machines) else table


def forecast_table(plan: Plan, sections: list[Section]) -> pd.DataFrame:
    # Placement holds for the measured worker count alone.
    settings = [name for name in plan.setting_columns if name not in PLACEMENT]
    rows = []
    for each in (forecast for section in sections for forecast in section.forecasts):
        cell = each.largest
        columns = cell.planned.columns | ({"batch_size": ""} if cell.settings.global_batch_size else {})
        figures = each.workers, each.throughput, each.low, each.high, each.hours, each.cost
        ranges = *each.range_of(each.hours), *each.range_of(each.cost)
        rows.append([cell.benchmark, cell.id, *figures, *ranges, *map(columns.get, settings)])
    return _table(rows, FORECAST_COLUMNS, settings)


def fastest_table(plan: Plan, cells: list[MeasuredCell]) -> pd.DataFrame:
    """Rank the cells that had trials. Only the winner has a value, since the others have no full runs."""
    settings, rows = plan.setting_columns, []
    for search in search_outcomes(cells):
        for cell, entry in search.entries.items() if search.figure else ():
            figure = search.figure if search.figure and cell is search.winner else (None, None, None)
            tied = "true" if entry.standing is Standing.TIED else "false"
            row = [cell.benchmark, cell.id, entry.rank, *figure, tied]
            rows += [[*row, *map(cell.planned.columns.get, settings)]] if entry.rank else []
    return _table(rows, FASTEST_COLUMNS, settings)


def nodes_table(acceptance: Acceptance) -> pd.DataFrame:
    """A probe that could not be judged has no verdict."""
    verdicts = {Verdict.OK: "ok", Verdict.BAD: "bad"}
    rows = [
        [row.host, verdicts.get(row.verdict), row.probe, row.value, row.median, row.reason]
        for row in acceptance.rows
    ]
    return _table(rows, NODES_COLUMNS, [])


def layers_table(plan: Plan, cells: list[MeasuredCell]) -> pd.DataFrame:
    rows = []
    for cell in cells:
        for measured in _repeats_of_layers(cell):
            row = {"benchmark": cell.benchmark, "cell": cell.id, "n": len(measured), "unit": "ms"}
            row |= vars(measured[0])
            for phase in _PHASES:
                estimate = mean_interval([getattr(layer, f"{phase}_time") for layer in measured])
                row |= zip((f"{phase}_time", f"{phase}_ci_low", f"{phase}_ci_high"), estimate, strict=True)
            rows.append(cell.planned.columns | row)
    return pd.DataFrame(rows, columns=list(dict.fromkeys(LAYER_COLUMNS + plan.setting_columns)), dtype=object)


def mean_layers(cell: MeasuredCell) -> list[LayerTime]:
    return [
        replace(
            measured[0],
            forward_time=statistics.mean(layer.forward_time for layer in measured),
            backward_time=statistics.mean(layer.backward_time for layer in measured),
        )
        for measured in _repeats_of_layers(cell)
    ]


def _repeats_of_layers(cell: MeasuredCell) -> Iterator[tuple[LayerTime, ...]]:
    return zip(*(run.layers for run in cell.runs if run.repeat in cell.counted), strict=False)


def _notices_of(
    cells: list[MeasuredCell], notices: list[Notice]
) -> Iterator[tuple[MeasuredCell, list[Notice]]]:
    """Yield each cell with its own notices, and those of its benchmark."""
    about = defaultdict(list)
    for notice in notices:
        about[notice.benchmark, notice.cell].append(notice)
    return ((cell, about[cell.benchmark, cell.id] + about[cell.benchmark, ""]) for cell in cells)


def _joined(warnings: Iterable[object]) -> str:
    return WARNINGS_SEPARATOR.join(dict.fromkeys(map(str, warnings)))
