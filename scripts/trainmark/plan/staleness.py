"""What has changed since a cell's stored runs were measured, although its id is the same."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from trainmark import store
from trainmark.schema.handover import Entry, Plan
from trainmark.schema.run import Run, is_settled
from trainmark.system import machine
from trainmark.system.dependencies import HASHED, Dependencies, find_dependencies
from trainmark.system.inputs import InputHasher

_MOST_CHANGES = 6
_LONGEST_VALUE = 120


def note_changes(plan: Plan, hasher: InputHasher) -> None:
    for entry in plan.entries:
        runs = [] if entry.files else [store.read_run(entry.cell, n) for n in entry.repeat_numbers]
        if stored := [run for run in runs if run and is_settled(run, entry.spec)]:
            now = find_dependencies(entry.spec, hasher)
            found = (change for run in stored for change in _changes(entry, run, now, plan))
            entry.changes = _shortened(list(dict.fromkeys(found)))


def _changes(entry: Entry, run: Run, now: Dependencies, plan: Plan) -> Iterator[str]:
    """What an earlier release did not record is not compared."""
    for name, then in run.code.items():
        if name in now.code and now.code[name] != then:
            yield f"{name} was edited"
        elif name not in now.code and not Path(name).exists():
            yield f"{name} is gone"
    settings = entry.spec.settings
    if plan.hardware and not entry.skip_reason:
        parts = ["cpu", "cores", "memory_gib", *(["gpu", "driver"] if settings["device"] == "gpu" else [])]
        yield from _differences(parts, run.hardware, plan.hardware, "unknown")
    before, after = machine.inherited_env(run.inherited_env), plan.inherited_env or {}
    yield from _differences(
        sorted({*before, *after} - settings.get("env", {}).keys()), before, after, "unset"
    )
    yield from _differences(
        sorted(run.variables.keys() & now.variables), run.variables, now.variables, "unset"
    )
    if run.packages and now.packages:
        yield from _differences(
            sorted(run.packages | now.packages), run.packages, now.packages, "not installed"
        )


def _differences(
    names: list[str], then: Mapping[str, Any], now: Mapping[str, Any], absent: str
) -> Iterator[str]:
    for name in names:
        old, new = (str(side.get(name) or absent) for side in (then, now))
        if old != new:
            is_short = max(len(old), len(new)) <= _LONGEST_VALUE and HASHED not in old + new
            yield f"{name} was {old}, and is {new}" if is_short else f"{name} has another value"


def _shortened(changes: list[str]) -> list[str]:
    more = len(changes) - _MOST_CHANGES
    return [*changes[:_MOST_CHANGES], f"and {more} more"] if more > 0 else changes
