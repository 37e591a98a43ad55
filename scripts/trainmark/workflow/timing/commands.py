"""Turns the arguments of `trainmark time` into a config, and that into a plan."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from trainmark.config.source import module_source
from trainmark.config.validation import read_config
from trainmark.messages.errors import UserError
from trainmark.plan.build import plan_config
from trainmark.plan.target import UsersShell
from trainmark.schema.plan import Plan
from trainmark.schema.settings import CommandSettings
from trainmark.schema.spec import OTHER_LOAD
from trainmark.store import Store
from trainmark.system import placeholders
from trainmark.system.secrets import secret_env
from trainmark.system.secrets.cell_secrets import secret_params, secrets_of
from trainmark.system.secrets.masking import Masker, mask_of
from trainmark.system.shell import fill_command
from trainmark.workloads.command.checks import TIMING

_MOST_COMMANDS = 100
_SHORTEST_TIMEOUT = 60
# A config keeps these names for itself, so such a param is stored as its column is named: `param_seed`.
_RESERVED = {*placeholders.FROM_SETTINGS, *placeholders.FROM_RUNNER, *TIMING}
_BATCH_SIZE = re.compile(r"batch|^[mg]?bsz?$", re.IGNORECASE)


@dataclass(frozen=True)
class Request:
    """What the user has asked for."""

    commands: list[str]
    # The values of each param.
    params: dict[str, list[str]]
    seconds: float
    within: float
    budget: float
    # A number, or the placeholder of a param. It is empty if the samples are to be counted.
    samples: str = ""
    other_load: float = OTHER_LOAD
    warmup: int | None = None
    why: bool = False


def plan_commands(request: Request, store: Store) -> Plan:
    """Return a plan with one cell for each command and each value of its params, in the order given."""
    _check(request)
    variants = list(islice(_variants(request), _MOST_COMMANDS + 1))
    if len(variants) > _MOST_COMMANDS:
        raise UserError(f"this makes over {_MOST_COMMANDS} commands. Give fewer, or write a config.")
    # What is a secret in one command may stand in another without a telling name.
    masker = Masker(secret_env.known().union(*map(secrets_of, variants)))
    cases = [_case(_letter(n), variant, request.samples, masker) for n, variant in enumerate(variants)]
    if (needed := len(cases) * request.seconds) >= request.budget:
        raise UserError(
            f"one round times {needed:g} s, which leaves no room in a budget of {request.budget:g} s. "
            "Raise --budget, or lower --seconds."
        )
    benchmark = {
        "name": "time",
        "cases": cases,
        "timed": True,
        "why": request.why,
        "paired": len(cases) > 1,
        "seconds": f"{request.seconds:f}",
        "warmup": "auto" if request.warmup is None else request.warmup,
        "repeats": {"within": f"{100 * request.within:f}%"},
        # A command that hangs must leave the others some of the budget.
        "timeout": f"{max(request.budget / 2, _SHORTEST_TIMEOUT) + request.seconds:f}",
        "stall_timeout": "none",
        "other_load": f"{100 * request.other_load:f}%",
    }
    source = module_source({"benchmarks": [benchmark]})
    return plan_config(source, read_config(source, {}), UsersShell(), store)


def _check(request: Request) -> None:
    for command in request.commands:
        if not command.strip():
            raise UserError('a command is empty. Give each in quotes, such as "python train.py".')
        if os.path.isfile(command) and not os.access(command, os.X_OK):  # noqa: PTH113 (takes any text)
            raise UserError(
                f"{command} is a file that cannot be executed. Put each whole command in quotes, "
                f'such as "python {Path(command).name}".'
            )
    used = placeholders.names_in(*request.commands)
    for name, values in request.params.items():
        if name not in used:
            raise UserError(f"--param {name}: no command has {{{name}}}. Write that where the value belongs.")
        if request.samples.isdecimal() and len(set(values)) > 1 and _BATCH_SIZE.search(name):
            raise UserError(
                f"--samples {request.samples} cannot be right for every value of {name}. "
                f"Write: --samples '{{{name}}}'"
            )


def _variants(request: Request) -> Iterator[CommandSettings]:
    """Yield each command with every combination of the params that it has."""
    for command in request.commands:
        names = [name for name in request.params if name in placeholders.names_in(command)]
        for values in product(*(request.params[name] for name in names)):
            yield CommandSettings(command=command.strip(), params=dict(zip(names, values, strict=True)))


def _letter(number: int) -> str:
    lap, position = divmod(number, len(ascii_uppercase))
    return f"{ascii_uppercase[position]}{lap + 1 if lap else ''}"


def _case(letter: str, variant: CommandSettings, samples: str, masker: Masker) -> dict[str, Any]:
    """Return one cell's part of the config. Its tag keeps the same command twice from being one cell."""
    command, params = variant.command, variant.params
    try:
        fill_command(command, params)
    except ValueError as error:
        raise UserError(f"--param: {error}.") from None
    masked = params | {name: mask_of(params[name]) for name in secret_params(variant)}
    label = f"{letter}: {masker.text(placeholders.fill_text(command, masked))}"
    renamed = {name: f"param_{name}" for name in params.keys() & _RESERVED}
    case = {
        "label": label,
        "tag": letter,
        "command": placeholders.fill_text(command, {old: f"{{{new}}}" for old, new in renamed.items()}),
        "params": {renamed.get(name, name): value for name, value in params.items()},
    }
    if not samples:
        return case
    if not ((count := placeholders.fill_text(samples, params)).isdecimal() and int(count)):
        raise UserError(
            f"--samples: '{samples}' gives no whole number above 0 for {label}. "
            "Give a number, or a param of every command, such as '{batch}'."
        )
    return case | {"samples": int(count)}
