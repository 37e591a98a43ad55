"""One state of the user's code, with the plan that the config gives there."""

import contextlib
import glob
import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from trainmark.config.source import read_source
from trainmark.config.validation import read_config
from trainmark.extract.redaction import Redactor
from trainmark.messages.errors import UserError
from trainmark.plan.build import plan_config
from trainmark.plan.target import ThisMachine
from trainmark.provenance.files import CODE_SUFFIXES
from trainmark.schema.job import Member
from trainmark.schema.plan import Plan, PlannedCell
from trainmark.store import Store
from trainmark.system.checkouts import Checkout
from trainmark.workflow.ab.borrowed_code import check_command
from trainmark.workflow.ab.imports import own_imports
from trainmark.workflow.ab.trees import counterpart, is_tracked

# The keys of a config whose values are paths, or `PATH:function`, that may lead to code.
_PATH_KEYS = ("inputs", "model", "dataset")
# Below these, a key of such a name is the user's own.
_FREE_KEYS = ("params", "env", "model_args", "dataset_args", "metrics")


@dataclass
class Side:
    checkout: Checkout
    other: Checkout
    plan: Plan
    # For each benchmark that cannot be planned on this side, the reason.
    unplanned: dict[str, str] = field(default_factory=dict)
    _variables: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def store(self) -> Store:
        return Store(self.checkout.folder)

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor(self.plan)

    def admit(self, planned: PlannedCell) -> None:
        """Make a cell ready to run this side's own code, or raise UserError if it would run other code."""
        check_command(planned, self.checkout, self.other)
        self._variables[planned.id] = own_imports(planned.spec.settings, self.checkout, self.other) | {
            "PWD": str(self.checkout.folder),
            # Under an --output inside the tree, git would otherwise take the side for a part of the tree.
            "GIT_CEILING_DIRECTORIES": str(self.checkout.root.parent),
        }
        self.store.write_spec(planned.spec)

    def member(self, planned: PlannedCell, repeat: int) -> Member:
        return Member(planned.id, repeat, folder=str(self.checkout.folder), env=self._variables[planned.id])


def plan_both(old: Checkout, new: Checkout, file: Path) -> tuple[Side, Side]:
    """Plan the old side benchmark by benchmark, since some may be newer than it is."""
    try:
        new_plan = _plan_in(new, old, file)
    except UserError as error:
        hint = "\nA revision has only its tracked files. Name others by absolute paths." if new.commit else ""
        raise UserError(f"in {new.name}: {error}{hint}") from None
    before = Side(old, new, replace(new_plan, cells=[]))
    for position, name in enumerate(dict.fromkeys(planned.benchmark for planned in new_plan.cells)):
        try:
            before.plan.cells += _plan_in(old, new, file, only=position).cells
        except UserError as error:
            # The first of several lines says only that the config is refused.
            before.unplanned[name] = str(error).splitlines()[-1].strip()
    return before, Side(new, old, new_plan)


def _plan_in(checkout: Checkout, other: Checkout, file: Path, only: int | None = None) -> Plan:
    """Plan the config in one checkout, with no repeats yet. `only` chooses one benchmark by its position."""
    source, home = read_source(file), Path.cwd()
    source.data = _with_own_paths(source.data, checkout, other)
    if only is not None:
        source.data["benchmarks"] = source.data["benchmarks"][only : only + 1]
    with contextlib.chdir(checkout.folder):
        config = read_config(source, {"gate": "false"}).model_copy(update={"baseline": None})
        for environment in config.environments.values():
            if environment.python and os.sep in environment.python:  # no revision holds one
                environment.python = str(home / Path(environment.python).expanduser())
            if environment.image and (home / environment.image).exists():
                environment.image = str(home / environment.image)
        plan = plan_config(source, config, ThisMachine(), Store())
    if searching := next((each.benchmark for each in plan.cells if each.search), ""):
        raise UserError(f"{searching} searches its batch size, and both sides need the same. Give one size.")
    if searching := next((each.benchmark for each in plan.cells if each.fastest), ""):
        raise UserError(
            f"{searching} has find_fastest, and both sides need the same cells. Paste its winner."
        )
    return replace(
        plan, conformance=[], cells=[replace(each, repeats=0, precision=None) for each in plan.cells]
    )


def _with_own_paths(data: Any, own: Checkout, other: Checkout, key: str = "") -> Any:
    """Make a config's paths into the checked-out code relative, so that each side uses its own copy."""
    if isinstance(data, dict) and key not in _FREE_KEYS:
        return {name: _with_own_paths(value, own, other, name) for name, value in data.items()}
    if isinstance(data, list):
        return [_with_own_paths(item, own, other, key) for item in data]
    if not (isinstance(data, str) and key in _PATH_KEYS):
        return data
    name, colon, function = (data, "", "") if key == "inputs" else data.rpartition(":")
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (leaves an unknown ~name as it is)
    mine, theirs = counterpart(path, own, other), counterpart(path, other, own)
    # Without git, only what both sides have is known to be a part of them.
    sides = any if own.tracked or other.tracked else all
    if mine and theirs and sides([_covers_code(mine, own, other), _covers_code(theirs, other, own)]):
        return f"{os.path.relpath(mine, own.folder)}{colon}{function}"
    return data


def _covers_code(pattern: Path, checkout: Checkout, other: Checkout) -> bool:
    """Tell whether a file name, folder or glob in a checkout covers code that is part of that side."""
    relative = str(pattern.relative_to(checkout.root))
    for match in glob.iglob(relative, root_dir=checkout.root, recursive=True):  # noqa: PTH207 (takes a plain name)
        path = checkout.root / match
        for file in path.rglob("*.*") if path.is_dir() else [path]:
            is_part = is_tracked(file, checkout) or not (checkout.tracked or other.tracked)
            if file.suffix in CODE_SUFFIXES and is_part:
                return True
    return False
