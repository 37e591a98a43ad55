"""docs/reference/commands.md: every command, from what its `--help` is made of."""

from collections.abc import Iterator
from typing import Any

import typer

from manual.markdown import code, fenced, page, paragraph, table
from trainmark.cli import app, exit_statuses

_OPENING = """`trainmark COMMAND --help` prints the same in a terminal, and `trainmark --version` prints the
    version. Unless its section says more, a command exits with 0 when it succeeds, and with 2 on an error."""


def text() -> str:
    group: Any = typer.main.get_command(app)
    commands = {name: group.get_command(None, name) for name in group.list_commands(None)}
    overview = [[f"[`{name}`](#trainmark-{name})", _paragraphs(each)[0]] for name, each in commands.items()]
    blocks = [paragraph(_OPENING), table(["Command", "What it does"], overview)]
    blocks += [block for name, each in commands.items() for block in _section(name, each)]
    return page("reference/commands.md", "Commands", "the help texts in `scripts/trainmark/cli/`", blocks)


def _section(name: str, command: Any) -> Iterator[str]:
    shown = [each for each in command.params if not each.hidden]
    yield f"## trainmark {name}"
    yield fenced("text", " ".join(["trainmark", name, *_usage(shown, command)]))
    yield from map(paragraph, _paragraphs(command))
    rows = ([_spelling(each), _default(each), each.help or ""] for each in shown)
    yield table(["Argument or option", "Default", "Meaning"], rows)
    yield table(
        ["Exit status", "Meaning"],
        ([str(number), meaning] for number, meaning in exit_statuses(name).items()),
    )


def _paragraphs(command: Any) -> list[str]:
    return [" ".join(each.split()) for each in command.help.split("\n\n")]


def _usage(parameters: list[Any], command: Any) -> Iterator[str]:
    for each in filter(_is_argument, parameters):
        word = each.name.upper() + ("..." if each.nargs < 0 else "")
        yield word if each.required else f"[{word}]"
    if command.context_settings.get("allow_extra_args") or not all(map(_is_argument, parameters)):
        yield "[OPTIONS]"


def _is_argument(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "argument")


def _spelling(parameter: Any) -> str:
    if _is_argument(parameter):
        return code(parameter.name.upper())
    if parameter.is_flag:
        return ", ".join(map(code, [*parameter.opts, *parameter.secondary_opts]))
    value = parameter.metavar or (parameter.name.upper() if parameter.min is None else "N")
    return code(f"{parameter.opts[0]} {value}")


def _default(parameter: Any) -> str:
    return "required" if parameter.required else code(parameter.default or None)
