"""The `trainmark` command. Each of its commands has a module of that name."""

import atexit
import gc
from typing import Annotated

import typer

from trainmark import __version__
from trainmark.cli import (
    ab,
    clean,
    compare,
    doctor,
    driver,
    extract,
    horovodrun,
    init,
    plan,
    report,
    run,
    show,
    synthetic,
)
from trainmark.cli.guard import guarded
from trainmark.cli.list import list_stored
from trainmark.system.account import complete_account
from trainmark.system.terminal import tolerate_any_terminal

_PASSES_ON = {"allow_extra_args": True, "ignore_unknown_options": True}

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(guarded(plan.plan))
app.command(context_settings=_PASSES_ON)(guarded(run.run))
app.command("list")(guarded(list_stored))
for command in (
    show.show,
    clean.clean,
    report.report,
    compare.compare,
    ab.ab,
    init.init,
    extract.extract,
    driver.driver,
    doctor.doctor,
):
    app.command()(guarded(command))
app.command()(synthetic.synthetic)
app.command(context_settings=_PASSES_ON, add_help_option=False)(horovodrun.horovodrun)


@app.callback(invoke_without_command=True)
def main(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Benchmarks of deep-learning training."""
    atexit.register(gc.freeze)  # or the exit would search every module for garbage
    tolerate_any_terminal()
    complete_account()
    if version:
        print(__version__)
        raise typer.Exit
