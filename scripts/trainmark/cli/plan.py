"""`trainmark plan`: shows what a config would run, and runs nothing."""

from pathlib import Path
from typing import Annotated

import typer

from trainmark.report.terminal.plan_listing import list_plan
from trainmark.store import Store
from trainmark.system.terminal import exit_on_user_error
from trainmark.workflow.command_line import overrides_in, program, to_measure_again
from trainmark.workflow.options import default_config
from trainmark.workflow.pool import plan_as_run
from trainmark.workflow.rounds import Rounds


def plan(
    file: Annotated[Path | None, typer.Argument(help="The config. By default, `config.yaml`.")] = None,
    config: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE",
            help="Override a top-level key of the config, as for `trainmark run`. Give the option "
            "once for each key.",
        ),
    ] = None,
    profile: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Plan for the cluster of this Snakemake profile.")
    ] = None,
) -> None:
    """List the cells of a config, which of them would run, why, and for how long. Changes nothing."""
    overrides = overrides_in(config or [])
    rerun = overrides.pop("rerun", "")
    with exit_on_user_error():
        file = file or default_config()
        found = plan_as_run(file, overrides, profile, store := Store())
        options = ["--profile", str(profile)] if profile else []
        found.command = to_measure_again([*program(), "run", str(file), *options], overrides)
        jobs = Rounds(found, store, rerun).next_round(at_once=True)
        listing = list_plan(found, store, [run for job in jobs for run in job])
    print(listing)
