"""`trainmark status`."""

from pathlib import Path
from typing import Annotated

import typer

from trainmark.report.terminal.status_listing import list_progress
from trainmark.workflow.command_line import overrides_in
from trainmark.workflow.status import find_progress


def status(
    file: Annotated[
        Path | None, typer.Argument(help="The config; if left out, that of the latest start.")
    ] = None,
    config: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="As in the workflow: tag=TEXT.")
    ] = None,
    profile: Annotated[
        Path | None, typer.Option(help="Count the runs for the cluster of this Snakemake profile.")
    ] = None,
) -> None:
    """Say what is queued and why, what runs, and what is done. Changes nothing."""
    overrides = overrides_in(config or [])
    print(list_progress(find_progress(file, overrides, profile)))
