"""`trainmark report`."""

from pathlib import Path
from typing import Annotated

import typer

from trainmark.extract.result import Extraction
from trainmark.messages.errors import UserError
from trainmark.plan.stored.from_results import find_store, stored_plan
from trainmark.schema.files import INDEX_HTML, RESULTS, STORED_PLAN
from trainmark.store import Store
from trainmark.store.ownership import is_our_file
from trainmark.store.reports import check_room_for_report
from trainmark.system.processes.garbage_collector import without_garbage_collection
from trainmark.system.terminal import exit_on_user_error


def report(
    folders: Annotated[
        list[Path] | None,
        typer.Argument(
            help="The folder with `results/` in it, or one folder for each machine. By default, the "
            "working directory."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Write the report to `DIR/reports/`, with a column `machine`. Several folders need this.",
        ),
    ] = None,
) -> None:
    """Write the report of stored results, or of several machines side by side. Runs nothing."""
    with (
        without_garbage_collection()
    ):  # imported here, since pandas and matplotlib would slow down every command
        from trainmark.analysis.analyse import analyse
        from trainmark.report.publish import publish
        from trainmark.report.text import terminal

    with exit_on_user_error():
        stores = [find_store(folder) for folder in folders or [Path()]]
        extraction, store = _extract(stores, output), Store(output) if output else stores[0]
        check_room_for_report(store, extraction.plan)
        publish(analysis := analyse(extraction), store)
    print(f"{terminal(analysis)}\nReport: {(store.root / INDEX_HTML).resolve()}")


def _extract(stores: list[Store], output: Path | None) -> Extraction:
    from trainmark.extract.extraction import extract
    from trainmark.extract.stored.machines import join_machines

    if output is None:
        if stores[1:]:
            raise UserError("the report of several folders needs a place of its own. Add: --output both")
        return extract(stored_plan(stores[0]), stores[0])
    if any((output / RESULTS).glob("*/spec.json")) or is_our_file(output / STORED_PLAN):
        raise UserError(f"{output} has results, whose report would be lost. Give --output a new folder.")
    return join_machines([(store.root, extract(stored_plan(store), store)) for store in stores], output)
