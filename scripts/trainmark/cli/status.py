"""`trainmark status`."""

from pathlib import Path
from typing import Annotated

import typer

from trainmark.report.terminal.status_listing import list_progress
from trainmark.workflow.command_line import overrides_in
from trainmark.workflow.status import find_progress


def status(
    file: Annotated[
        Path | None, typer.Argument(help="The config. By default, the one that was started last.")
    ] = None,
    config: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE",
            help="Override a top-level key of the config, as for `trainmark run`. Give the option "
            "once for each key.",
        ),
    ] = None,
    profile: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Count the runs for the cluster of this Snakemake profile."),
    ] = None,
) -> None:
    """Say which runs are queued and why, which are running, and which are done. Changes nothing."""
    overrides = overrides_in(config or [])
    print(list_progress(find_progress(file, overrides, profile)))
