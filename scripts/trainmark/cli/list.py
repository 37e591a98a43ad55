"""`trainmark list`."""

import shlex
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

import typer

from trainmark.config.tags import refuse_empty
from trainmark.messages.errors import UserError, counted, suggest
from trainmark.plan.stored.from_results import find_store
from trainmark.report.terminal.stored_listing import list_cells
from trainmark.store.inventory import StoredCell, running_repeats, stored_cells
from trainmark.system.processes.garbage_collector import without_garbage_collection
from trainmark.system.terminal import exit_on_user_error


def list_stored(
    folder: Annotated[Path, typer.Argument(help="The folder with results/ in it.")] = Path(),
    tag: Annotated[
        str | None, typer.Option(help="Only the cells with this tag, which may be a glob.")
    ] = None,
) -> None:
    """List the stored cells, oldest first, with their settings, tag, date and size."""
    with exit_on_user_error(), without_garbage_collection():
        stored = stored_cells(store := find_store(folder))
        shown = stored if tag is None else with_tag(stored, tag)
        running = {cell.id for cell in shown if running_repeats(store, cell.id)}
        print("{}\n{}.".format(*list_cells(shown, stored, running)) if shown else "No cells are stored.")


def with_tag(cells: list[StoredCell], tag: str) -> list[StoredCell]:
    """Return the cells that have this whole tag. A tag that is there as typed is no glob."""
    refuse_empty(tag, "--tag")
    found = [cell for cell in cells if cell.spec.has_tag(tag)]
    found = found or [cell for cell in cells if any(fnmatchcase(own, tag) for own in cell.spec.tags)]
    doubt = _doubtful(cells, tag)
    if not found:
        tags = sorted({own for cell in cells for own in cell.spec.tags})
        raise UserError(
            f"no stored cell has the tag '{tag}'. {doubt or suggest(tag, tags) or 'None has a tag.'}"
        )
    if doubt:
        print(doubt)
    return found


def _doubtful(cells: list[StoredCell], tag: str) -> str:
    """Say which cells of earlier releases were left out, as their `a b` may be one tag or two."""
    old_tags = [cell.spec.settings.tag for cell in cells if cell.spec.own_tag is None]
    if not (left_out := [own for own in old_tags if own.endswith(f" {tag}")]):
        return ""
    return (
        f"Left out: {counted(len(left_out), 'cell')} of an earlier release whose tag only ends that way, "
        f"as in '{left_out[0]}'. To choose by the end, give: --tag {shlex.quote(f'* {tag}')}"
    )
