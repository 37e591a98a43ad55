"""`trainmark show`."""

from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

import typer
from rich.filesize import decimal

from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.messages.errors import UserError
from trainmark.plan.stored.from_results import as_planned, find_store, plan_of
from trainmark.plan.stored.lineage import lineages
from trainmark.plan.stored.plan_file import read_plan
from trainmark.report.sentences import figures, wording
from trainmark.report.terminal.stored_listing import list_cells
from trainmark.report.terminal.table import table_text
from trainmark.schema.plan import PlannedCell
from trainmark.store import Store
from trainmark.store.inventory import StoredCell, running_repeats, stored_cells
from trainmark.system.terminal import exit_on_user_error
from trainmark.workloads import workload_of


def show(
    cell: Annotated[str, typer.Argument(help="The cell's id or folder, a part of its id, or a glob.")],
    folder: Annotated[Path, typer.Option(help="The folder with results/ in it.")] = Path(),
) -> None:
    """Show one stored cell: its settings, its numbers and each of its runs."""
    # pandas would slow down every command.
    from trainmark.analysis.analyse import analyse
    from trainmark.extract.extraction import extract

    with exit_on_user_error():
        stored = _find(cell, stored_cells(store := find_store(folder)))
        planned, remarks = _as_planned(stored, store)
        (section,) = analyse(extract(plan_of([planned]), store, with_history=False)).sections
        (row,) = section.rows
        parts = [
            table_text(_facts(row, stored)),
            table_text(
                [[wording.heading(m, section), figures.figure(row, m)] for m in row.estimates] or [[""]]
            ),
            table_text(_runs(row, running_repeats(store, stored.id)), _header(row)),
            "\n".join(f"* {text}" for text in [*remarks, *section.notices]),
        ]
    print("\n\n".join(filter(str.strip, parts)))


def _find(name: str, stored: list[StoredCell]) -> StoredCell:
    name = Path(name).name
    found = [cell for cell in stored if cell.id == name]
    found = found or [cell for cell in stored if name in cell.id or fnmatchcase(cell.id, name)]
    if not found:
        raise UserError(f"no stored cell matches '{name}'. `trainmark list` shows their ids.")
    if found[1:]:
        table, _ = list_cells(found, stored, set())
        raise UserError(f"{len(found)} cells match '{name}'. Name one of them:\n{table}")
    return found[0]


def _as_planned(stored: StoredCell, store: Store) -> tuple[PlannedCell, list[str]]:
    """Find the cell's patterns in the stored plan, and return it as planned, with remarks to print."""
    from trainmark.extract.stored.past import as_stored

    plan, repeats = read_plan(store), max(stored.runs, default=1)
    cells = plan.cells if plan else []
    relatives = [planned for planned, specs in lineages(cells, [stored.spec]) if specs]
    relatives += [planned for planned in cells if planned.search and stored.id in planned.search.probes]
    relatives += [planned for planned in cells if planned.fastest and planned.fastest.trial_cell == stored.id]
    if relatives:
        own = as_planned(stored.spec, repeats)
        planned = replace(as_stored(relatives[0], stored.spec), columns=own.columns, repeats=repeats)
        return replace(planned, checks=[], forecast=None), []
    unread = "The latest config has no cell with these settings, so the patterns for its log are not known."
    return as_planned(stored.spec, repeats), [] if workload_of(stored.spec).runs_our_loop else [unread]


def _facts(row: MeasuredCell, stored: StoredCell) -> list[list[str]]:
    spec, records = row.planned.spec, [run.record for run in row.runs if run.record]
    facts = {"cell": row.id, "settings": _pairs(row.planned.columns), "inputs": ", ".join(spec.inputs)}
    for record in sorted(records, key=lambda record: record.started)[-1:]:
        facts |= {"command line": record.command, "hardware": _pairs(record.hardware)}
        facts |= {"software": _pairs(record.software), "git": _pairs(record.git)}
    return [[name, text] for name, text in (facts | {"size": decimal(stored.size())}).items() if text]


def _pairs(facts: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in facts.items() if value != "")


def _header(row: MeasuredCell) -> list[str]:
    unit = row.units.get(row.headline)
    headline = wording.title(row.headline) + (f" ({unit})" if unit else "")
    return ["run", "status", "started (UTC)", "hosts", headline, "log", ""]


def _runs(row: MeasuredCell, running: set[int]) -> list[list[str]]:
    values = row.samples.get(row.headline, {})
    return [
        [
            f"r{run.repeat}",
            "running" if run.repeat in running else run.status,
            run.record.started[:19].replace("T", " ") if run.record else "",
            " ".join(run.record.hosts) if run.record else "",
            figures.number(values[run.repeat]) if run.repeat in values else "",
            run.log if run.record else "",
            "" if run.repeat in running else run.reason,
        ]
        for run in row.runs
    ]
