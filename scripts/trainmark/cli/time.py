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

EXIT_STATUSES = {
    0: "Every command was timed, even if one is slower than the first.",
    1: "A command failed.",
    2: "A command could not be timed or compared, or the options are wrong.",
    130: "It was interrupted with Ctrl-C. The finished rounds are printed.",
}


def time(
    commands: Annotated[
        list[str],
        typer.Argument(
            help='Shell commands that train, each in quotes, such as "python train.py". The others '
            "are compared with the first."
        ),
    ],
    param: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=V1,V2",
            help="Time a command once with each value in place of `{NAME}`. Several params give "
            "every combination. Write `\\,` for a comma inside a value.",
        ),
    ] = None,
    seconds: Annotated[
        str,
        typer.Option(
            metavar="DURATION",
            help="How long each run is timed after its warm-up. Raise it to cover something rare, "
            "such as validation after a long epoch.",
        ),
    ] = "2",
    within: Annotated[
        str,
        typer.Option(
            metavar="PERCENT",
            help="Add rounds until each ratio is known this precisely. For a single command, this "
            "applies to its rate.",
        ),
    ] = "3%",
    budget: Annotated[
        str,
        typer.Option(
            metavar="DURATION",
            help="The time for all rounds, such as 90s or 10m. Waiting for another trainmark does not "
            "count. A run is taken to hang after half of it (at least a minute) plus `--seconds`.",
        ),
    ] = "5m",
    samples: Annotated[
        str,
        typer.Option(
            metavar="N",
            help="The samples that one rank trains on in a step, if trainmark cannot count them. It "
            "applies to all commands, and may be a param such as `'{batch}'`.",
        ),
    ] = "",
    warmup: Annotated[
        int | None,
        typer.Option(
            min=0,
            help="The steps after the first that are not timed. By default, trainmark waits until "
            "the step times have settled.",
        ),
    ] = None,
    why: Annotated[
        bool,
        typer.Option("--why", help="Also profile some steps, and name the phases and operators that differ."),
    ] = False,
    other_load: Annotated[
        str,
        typer.Option(
            metavar="PERCENT",
            help="A run does not count if it waited for a core, because of other programs, for more "
            "than this share of its time. 100% accepts any run.",
        ),
    ] = "25%",
    json: JsonFile = None,
    output: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Keep the logs and a report in this folder, which must be new or empty."
        ),
    ] = None,
) -> None:
    """Time the training steps of one or more commands, and say which is faster."""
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
            "It was interrupted" if was_interrupted else f"The budget of {request.budget:g} s ran short"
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
