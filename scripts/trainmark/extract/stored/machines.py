"""Joins what was extracted from the folders of several machines, without mixing their results."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from trainmark.extract.result import Extraction
from trainmark.messages.errors import UserError
from trainmark.messages.extract import RunNotice
from trainmark.schema.columns import MACHINE, PROVENANCE_COLUMNS, REDUCE, RUN_COLUMNS
from trainmark.schema.plan import Notice, Plan, PlannedCell


def _machine_names(folders: list[Path]) -> list[str]:
    """Name each folder, with as much of its path as tells it from the others."""
    paths = [folder.resolve() for folder in folders]
    if twice := next((path for path in paths if paths.count(path) > 1), None):
        raise UserError(f"{twice} is named twice. Name each machine's folder once.")
    depth = 1
    while len(set(names := ["/".join(path.parts[-depth:]) for path in paths])) < len(paths):
        depth += 1
    return names


def join_machines(parts: list[tuple[Path, Extraction]], output: Path) -> Extraction:
    """Join the extractions of these folders. The paths of logs and traces then start at `output`."""
    names = _machine_names([folder for folder, _ in parts])
    named = [
        _on_machine(part, name, Path(os.path.relpath(folder.resolve(), output.resolve())))
        for name, (folder, part) in zip(names, parts, strict=True)
    ]
    plan = Plan(
        cells=[planned for part in named for planned in part.plan.cells],
        strict=False,
        notices=[
            *dict.fromkeys(each for part in named for each in part.plan.notices),
            *_on_one_machine_only(named),
        ],
        hardware={},
        inherited_env={},
    )
    settings = [name for name in plan.setting_columns if name != MACHINE]
    runs = pd.concat([part.runs for part in named], ignore_index=True)
    runs = runs[[*RUN_COLUMNS, *plan.setting_columns, *PROVENANCE_COLUMNS, REDUCE]]
    _refuse_unlike_units(runs)
    return Extraction(
        plan=plan,
        runs=runs.fillna(dict.fromkeys(settings, "")),
        details=[each for part in named for each in part.details],
        conformance=[each for part in named for each in part.conformance],
        history=[each for part in named for each in part.history],
        notices=[each for part in named for each in part.notices],
        probes=[each for part in named for each in part.probes],
    )


def _on_machine(part: Extraction, machine: str, folder: Path) -> Extraction:
    """Add the machine's name to each id, since the same settings have the same id on every machine."""

    def own(cell: str) -> str:
        return cell and f"{cell}@{machine}"

    def moved(path: str) -> str:
        return path and str(folder / path)

    def planned_here(planned: PlannedCell) -> PlannedCell:
        columns = {f"param_{name}" if name == MACHINE else name: v for name, v in planned.columns.items()}
        spec = replace(planned.spec, cell=own(planned.id))
        return replace(planned, spec=spec, machine=machine, columns=columns | {MACHINE: machine})

    runs = part.runs.rename(columns={MACHINE: f"param_{MACHINE}"})
    return Extraction(
        plan=replace(part.plan, cells=list(map(planned_here, part.plan.cells))),
        runs=runs.assign(cell=runs["cell"].map(own), log=runs["log"].map(moved), **{MACHINE: machine}),
        details=[
            replace(
                run, cell=own(run.cell), log=moved(run.log), traces=[folder / path for path in run.traces]
            )
            for run in part.details
        ],
        conformance=[replace(each, where=f"{each.where} of {machine}") for each in part.conformance],
        history=[replace(each, planned_cell=own(each.planned_cell)) for each in part.history],
        notices=[replace(each, cell=own(each.cell)) for each in part.notices],
        probes=[replace(each, planned_cell=own(each.planned_cell)) for each in part.probes],
    )


def _on_one_machine_only(parts: list[Extraction]) -> Iterator[Notice]:
    """Yield a notice for each benchmark that only one of the machines has."""
    machines: dict[str, set[str]] = {}
    for planned in (each for part in parts for each in part.plan.cells):
        machines.setdefault(planned.benchmark, set()).add(planned.machine)
    for benchmark, names in machines.items() if len(parts) > 1 else ():
        if len(names) == 1:
            notice = RunNotice.ON_ONE_MACHINE_ONLY(machine=min(names))
            yield Notice(benchmark=benchmark, diagnostic=notice, is_finding=True)


def _refuse_unlike_units(runs: pd.DataFrame) -> None:
    """Refuse a metric whose unit differs between machines, since it is one column and one plot."""
    kinds = runs[runs["metric"] != ""].drop_duplicates(["benchmark", "metric", "unit", MACHINE])
    for (benchmark, metric), rows in kinds.groupby(["benchmark", "metric"]):
        units = rows.groupby(MACHINE, sort=False)["unit"].agg(lambda each: " and ".join(sorted(each)))
        if units.nunique() > 1:
            found = ", and ".join(f"{unit or 'no unit'} on {name}" for name, unit in units.items())
            raise UserError(f"{metric} of {benchmark} has {found}. Give it one unit, and run again there.")
