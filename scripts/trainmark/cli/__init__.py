"""The `trainmark` command. Each of its commands has a module of that name."""

import atexit
import gc
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from trainmark import __version__
from trainmark.cli.guard import guarded
from trainmark.system.account import ensure_user_and_home
from trainmark.system.terminal import replace_unencodable_output

# In the order of the help.
_COMMANDS = (
    "time", "plan", "run", "submit", "status", "list", "show", "clean", "report", "compare", "ab", "init",
    "extract", "driver", "accept", "doctor", "synthetic", "horovodrun",
)  # fmt: skip
_PASSES_ON = {"allow_extra_args": True, "ignore_unknown_options": True}
_OPTIONS: dict[str, dict[str, Any]] = {
    "run": {"context_settings": _PASSES_ON},
    "horovodrun": {"context_settings": _PASSES_ON, "add_help_option": False},
}
# These pass on what a training program prints.
_UNGUARDED = ("synthetic", "horovodrun")


def exit_statuses(command: str) -> dict[int, str]:
    """Return what the exit statuses of a command mean. One that gives only 0, and 2 on an error, has none."""
    return getattr(import_module(f"{__name__}.{command}"), "EXIT_STATUSES", {})


class _Commands(TyperGroup):
    """Imports only the command that was asked for, since all of them would take a third of a second."""

    def list_commands(self, ctx: Any) -> list[str]:
        return [*_COMMANDS]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        for name in [cmd_name] if cmd_name in _COMMANDS else _COMMANDS:  # typer suggests among those it has
            module = import_module(f"{__name__}.{name}")
            function = getattr(module, "list_stored" if name == "list" else name)
            alone = typer.Typer(add_completion=False)
            statuses = (f"Exit status {number}: {text}" for number, text in exit_statuses(name).items())
            alone.command(name, epilog="\n\n".join(statuses), **_OPTIONS.get(name, {}))(
                function if name in _UNGUARDED else guarded(function)
            )
            self.add_command(typer.main.get_command(alone), name)
        return self.commands.get(cmd_name)


app = typer.Typer(cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback(invoke_without_command=True)
def main(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Benchmarks of deep-learning training."""
    atexit.register(gc.freeze)  # or the exit would search every module for garbage
    replace_unencodable_output()
    if context.invoked_subcommand == "time":  # which writes nothing into the working directory
        scratch = TemporaryDirectory(prefix="trainmark-", ignore_cleanup_errors=True)
        ensure_user_and_home(Path(context.with_resource(scratch)))
    else:
        ensure_user_and_home()
    if version:
        print(__version__)
        raise typer.Exit
