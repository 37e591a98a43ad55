"""Makes a plan for results that are only to be shown. Nothing that they name is run."""

from pathlib import Path

from trainmark.messages.errors import UserError
from trainmark.messages.extract import RunNotice
from trainmark.plan.settings import columns
from trainmark.plan.stored.plan_file import read_plan
from trainmark.schema.files import RESULTS, STORED_PLAN
from trainmark.schema.plan import Notice, Plan, PlannedCell
from trainmark.schema.spec import Spec
from trainmark.store import Store
from trainmark.workloads import workload_of


def find_store(folder: Path) -> Store:
    """Return the store of the folder in which the workflow ran, given that folder or its results/."""
    if (folder / RESULTS).is_dir():
        return Store(folder)
    if folder.resolve().name == RESULTS.name and folder.is_dir():
        return Store(folder.resolve().parent)
    raise UserError(f"{folder} has no results/ in it. Name the folder in which the workflow ran.")


def stored_plan(store: Store) -> Plan:
    """Return the plan of the latest report, or else one of all stored cells."""
    if plan := read_plan(store):
        return plan
    cells = [
        as_planned(spec, max(repeats))
        for spec in store.specs()
        if (repeats := store.repeats(spec.cell))
        and not (spec.settings.trial or spec.settings.acceptance)
        and not (spec.training and spec.training.conformance)
    ]
    if not cells:
        results = (store.root / RESULTS).absolute()
        raise UserError(f"{results} holds no runs. Name the folder in which the workflow ran.")
    lost = RunNotice.PATTERNS_UNKNOWN(plan=str(STORED_PLAN))
    return plan_of(cells, Notice(benchmark="commands", diagnostic=lost))


def as_planned(spec: Spec, repeats: int = 0) -> PlannedCell:
    """Make a planned cell from a spec.json alone, and so without patterns."""
    return PlannedCell(
        "training" if workload_of(spec).runs_our_loop else "commands",
        spec,
        repeats,
        {},
        columns(spec.settings),
    )


def plan_of(cells: list[PlannedCell], *notices: Notice) -> Plan:
    return Plan(cells=cells, strict=False, notices=list(notices), hardware={}, inherited_env={})
