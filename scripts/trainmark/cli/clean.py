"""`trainmark clean`."""

import contextlib
import re
import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from trainmark.cli.list import with_tag
from trainmark.messages.errors import UserError, counted
from trainmark.plan.build import make_plan
from trainmark.plan.schedule.trials import trial_of
from trainmark.plan.stored.from_results import find_store
from trainmark.plan.stored.lineage import search_key, settings_key
from trainmark.plan.target import Allocation
from trainmark.report.terminal.stored_listing import list_cells
from trainmark.schema.pool import CellDefaults
from trainmark.schema.spec import Spec
from trainmark.store import Store
from trainmark.store.inventory import StoredCell, remove, running_repeats, stored_cells
from trainmark.system.terminal import exit_on_user_error
from trainmark.workflow import cluster, owner
from trainmark.workflow.pool import plan_as_run
from trainmark.workflow.slurm.commands import SlurmError

_HOURS_IN = {"h": 1, "d": 24, "": 24, "w": 7 * 24}


def clean(
    folder: Annotated[Path, typer.Argument(help="The folder with results/ in it.")] = Path(),
    tag: Annotated[str | None, typer.Option(help="Only cells with this tag, which may be a glob.")] = None,
    older_than: Annotated[
        str | None,
        typer.Option(metavar="AGE", help="Only cells that last ran longer ago than this, such as 30d."),
    ] = None,
    not_in: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Only cells that this config does not have.")
    ] = None,
    profile: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="With `--not-in`: the Snakemake profile that submitted the cells."),
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", help="Really remove the cells. Without this, they are only listed.")
    ] = False,
) -> None:
    """Remove the stored cells that meet all of the given conditions. Cells in use always stay."""
    with exit_on_user_error():
        if tag is None and older_than is None and not_in is None:
            raise UserError(
                "say which cells: give --tag, --older-than or --not-in. `trainmark list` shows all."
            )
        not_in, profile = not_in and not_in.absolute(), profile and profile.absolute()
        with contextlib.chdir(find_store(folder).root):  # where a config's paths start
            chosen = stored = stored_cells(Store())
            if tag is not None:
                chosen = with_tag(chosen, tag)
            if older_than is not None:
                age, now = _age(older_than), datetime.now(UTC)
                chosen = [cell for cell in chosen if now - cell.measured > age]
            if not_in:
                chosen = _absent(chosen, not_in, profile)
            _remove(chosen, stored, yes)


def _age(text: str) -> timedelta:
    if not (
        match := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?(h|hours?|d|days?|w|weeks?|)", text.strip().lower())
    ):
        raise UserError(f"--older-than is '{text}'. Give hours, days or weeks, such as 12h, 30d or 8w.")
    return timedelta(hours=float(match[1]) * _HOURS_IN[match[2][:1]])


def _absent(cells: list[StoredCell], config: Path, profile: Path | None) -> list[StoredCell]:
    """Return the cells whose settings the config lacks. Those under another tag are its history, and stay."""
    plan = plan_as_run(config, {"gate": "false"}, profile, Store())
    on_cluster, planned_cells = not plan.hardware, plan.cells + plan.conformance
    for device in ("cpu", "gpu") if on_cluster else ():  # an allocation's cells lack a profile's defaults
        planned_cells += make_plan(config, {"gate": "false"}, Allocation(CellDefaults(device))).cells
    wanted = {settings_key(planned.spec) for planned in planned_cells}
    wanted |= {settings_key(trial_of(planned)) for planned in planned_cells if planned.fastest}
    searches = {search_key(planned.spec) for planned in planned_cells if planned.search}
    absent = [c for c in cells if settings_key(c.spec) not in wanted and search_key(c.spec) not in searches]
    # The config gives other settings on a cluster than here, so each place can only judge its own.
    judged = [cell for cell in absent if cell.spec.settings.cluster == on_cluster]
    if not profile:  # which may have given a cell its partition or constraint
        judged = [c for c in judged if not (c.spec.settings.partition or c.spec.settings.constraint)]
    # `trainmark submit` may have given it its nodes.
    judged = [c for c in judged if settings_key(_without_nodelist(c.spec)) not in wanted]
    if others := len(absent) - len(judged):
        remedy = "this machine. Leave out --profile" if profile else "a cluster. Add --profile"
        if on_cluster and not profile:
            remedy = "other machines. Leave out hosts, or add --profile,"
        print(f"Kept: {counted(others, 'cell')} that ran on {remedy} to hold them against the config.")
    return judged


def _without_nodelist(spec: Spec) -> Spec:
    return replace(spec, settings=replace(spec.settings, nodelist=""))


def _remove(chosen: list[StoredCell], stored: list[StoredCell], for_real: bool) -> None:
    in_use = _in_use(chosen)
    if kept := [cell for cell in chosen if cell.id in in_use]:
        print(f"Kept: {counted(len(kept), 'cell')} that a running workflow or job uses.")
    if not (chosen := [cell for cell in chosen if cell.id not in in_use]):
        print("No cell is to be removed.")
        return
    table, total = list_cells(chosen, stored, set())
    for cell in chosen if for_real else ():
        remove(cell)
    print(
        f"{table}\n"
        + (f"Removed {total}." if for_real else f"This would remove {total}. To do so, add --yes.")
    )


def _in_use(cells: list[StoredCell]) -> set[str]:
    found = owner.cells_in_use() | {cell.id for cell in cells if running_repeats(Store(), cell.id)}
    if cluster.may_have_jobs(cell.spec for cell in cells) and shutil.which("squeue"):
        try:
            found |= {cell for cell, _ in cluster.queued_runs()}
        except SlurmError as error:
            raise UserError(
                f"squeue fails ({error}), so jobs may still use these cells. Try again when Slurm answers."
            ) from None
    return found
