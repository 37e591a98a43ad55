"""`trainmark time`."""

import re
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from trainmark.cli.result_files import JsonFile, result_files
from trainmark.config.values import parse_positive_share, parse_seconds, parse_share_up_to_all
from trainmark.messages.errors import UserError
from trainmark.schema.files import INDEX_HTML
from trainmark.system import placeholders


def time(
    commands: Annotated[
        list[str], typer.Argument(help='Shell commands that train, each in quotes: "python train.py".')
    ],
    param: Annotated[
        list[str] | None,
        typer.Option(help="lr=0.1,0.01 times a command once with each value in place of {lr}."),
    ] = None,
    seconds: Annotated[str, typer.Option(help="How long each run is timed, after its warm-up.")] = "2",
    within: Annotated[str, typer.Option(help="Repeat until each ratio is known this well.")] = "3%",
    budget: Annotated[str, typer.Option(help="The time for all rounds: seconds, or 90s, 10m, 2h.")] = "5m",
    samples: Annotated[
        str, typer.Option(help="What one rank trains on in a step, where that cannot be seen.")
    ] = "",
    warmup: Annotated[
        int | None, typer.Option(min=0, help="The steps of the warm-up. By default, until they are steady.")
    ] = None,
    why: Annotated[
        bool, typer.Option("--why", help="Also profile, and name the phases and operators that differ.")
    ] = False,
    other_load: Annotated[
        str, typer.Option(help="The share of its time that a run may wait behind other programs.")
    ] = "25%",
    json: JsonFile = None,
    output: Annotated[
        Path | None, typer.Option(help="A new or empty folder that keeps the results and a report.")
    ] = None,
) -> None:
    """Time training commands against the first. Exits with 1 if one fails, and 2 if one cannot be timed."""
    # pandas would slow down every command.
    from trainmark.report.terminal.timing import as_result, summary
    from trainmark.workflow.timing.commands import Request
    from trainmark.workflow.timing.session import time_commands

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as it is under nohup
            signal.signal(number, lambda number, _: sys.exit(128 + number))  # which cleans up
    with result_files(json) as write:
        request = Request(
            commands,
            _params(param or []),
            seconds=_checked("--seconds", seconds, parse_seconds),
            within=_checked("--within", within, parse_positive_share),
            budget=_checked("--budget", budget, parse_seconds),
            samples=samples.strip(),
            other_load=_checked("--other-load", other_load, parse_share_up_to_all),
            warmup=warmup,
            why=why,
        )
        timing, was_interrupted = time_commands(request, output)
        if was_interrupted and not timing.reference:
            raise KeyboardInterrupt
        result = as_result(timing)
        result.exit_status = 128 + signal.SIGINT if was_interrupted else result.exit_status
        write(result)
        if output:
            print(f"Report: {(output / INDEX_HTML).resolve()}\n")
        why_it_ended = (
            "It was interrupted" if was_interrupted else f"The budget of {request.budget:g} s was spent"
        )
        print(summary(timing, why_it_ended))
        raise typer.Exit(result.exit_status)


def _checked(option: str, text: str, parse: Callable[[str], float]) -> float:
    try:
        value = parse(text)
    except ValueError as error:
        raise UserError(f"{option}: {error}.") from None
    if value < 1e-6:
        raise UserError(f"{option}: give a value above 0.")
    return value


def _params(options: list[str]) -> dict[str, list[str]]:
    """Read each NAME=VALUE,VALUE. A backslash keeps a comma inside a value."""
    params: dict[str, list[str]] = {}
    for option in options:
        name, equals, values = option.partition("=")
        if not equals or not placeholders.PLACEHOLDER.fullmatch(f"{{{name}}}"):
            raise UserError("--param takes a name, an equals sign and values, such as: --param lr=0.1,0.01")
        if name in params:
            raise UserError(f"--param {name} is given twice. Give all its values in one, joined by commas.")
        params[name] = [value.replace("\\,", ",") for value in re.split(r"(?<!\\),", values)]
    return params
