"""`trainmark submit`."""

import math
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from trainmark.config.source import read_source
from trainmark.config.values import parse_seconds
from trainmark.messages.errors import UserError
from trainmark.system.folders import check_writable
from trainmark.workflow.command_line import overrides_in, program
from trainmark.workflow.slurm.allocation import submit_config
from trainmark.workflow.slurm.commands import require_slurm
from trainmark.workflow.slurm.fit import Wishes
from trainmark.workflow.slurm.nodes import minutes_in
from trainmark.workflow.slurm.profile import profile_resources


def submit(
    file: Annotated[Path, typer.Argument(help="The config.")],
    # As for Snakemake, one --config may have several values. Advice in a report is written so.
    further: Annotated[list[str] | None, typer.Argument(hidden=True)] = None,
    partition: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="The partition to submit to. Cells that name another are left out."
        ),
    ] = "",
    account: Annotated[str, typer.Option(metavar="NAME", help="The Slurm account to charge.")] = "",
    constraint: Annotated[
        str, typer.Option(metavar="FEATURES", help="The features that all nodes must have.")
    ] = "",
    nodelist: Annotated[str, typer.Option(metavar="NODES", help="Use exactly these nodes.")] = "",
    nodes: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="The number of nodes. By default, as few as the cells need. With more, runs go side "
            "by side.",
        ),
    ] = None,
    time: Annotated[
        str,
        typer.Option(
            metavar="DURATION",
            help="The job's time limit, such as 90m, 2h or 1:30:00. By default, trainmark estimates it.",
        ),
    ] = "",
    profile: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Take the partition, account and other defaults from this Snakemake profile."
        ),
    ] = None,
    config: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE", help="Override a top-level key of the config, as for `trainmark run`."
        ),
    ] = None,
) -> None:
    """Submit one Slurm job that measures all that is due in a config. Does not wait for it."""
    read_source(file)
    if further and not (config and all("=" in word for word in further)):
        raise UserError(
            f"submit takes one config, and was also given {shlex.join(further)}. Submit each alone."
        )
    settings = [*(config or []), *(further or [])]
    overrides = overrides_in(settings)
    defaults = profile_resources(profile)
    wishes = Wishes(partition, account, constraint, nodelist, nodes or 0, _minutes(time), defaults)
    require_slurm(f"To measure on this machine or on ssh hosts, run: trainmark run {file}")
    check_writable()
    options = {"partition": partition, "account": account, "constraint": constraint, "nodelist": nodelist}
    options |= {"nodes": str(nodes or ""), "profile": str(profile or "")}
    again = [*program(), "submit", str(file)]
    again += [word for name, value in options.items() if value for word in (f"--{name}", value)]
    # With `rerun`, going on would begin anew, and with the same --time a long run would never fit.
    again += [word for key in overrides if key != "rerun" for word in ("--config", f"{key}={overrides[key]}")]
    print(submit_config(file, overrides, wishes, shlex.join(again)))


def _minutes(text: str) -> int:
    if (minutes := minutes_in(text)) is None:
        with suppress(ValueError):
            minutes = math.ceil(parse_seconds(text) / 60)
    if text and not minutes:
        raise UserError(f"--time is '{text}'. Give minutes, or write 90m, 2h, 1:30:00 or 2-00:00:00.")
    return minutes or 0
