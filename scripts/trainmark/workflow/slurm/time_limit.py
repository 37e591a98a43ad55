"""Estimates how long an allocation must last. Time that is left over costs nothing, so it errs upward."""

import math
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from trainmark.config.values import parse_seconds
from trainmark.plan.schedule.durations import usual_seconds
from trainmark.plan.schedule.jobs import Job
from trainmark.schema.plan import Plan, PlannedCell
from trainmark.schema.spec import Spec
from trainmark.store import Store
from trainmark.system.node_sets import expand_nodes

_MARGIN = 1.5
_SECONDS_BETWEEN_RUNS = 10
_SECONDS_FOR_START_AND_REPORT = 300
# For the imports, compilation and warm-up of a run that has never been seen.
_START_UP_SECONDS = 180
GUESSED_MINUTES = 10


class Estimate(NamedTuple):
    minutes: int
    # The runs of whose length nothing tells.
    guessed: int


def estimate(plan: Plan, store: Store, jobs: list[Job], nodes: int, defaults: Mapping[str, str]) -> Estimate:
    runs = [run for job in jobs for run in job]
    specs, counts = {run.spec.cell: run.spec for run in runs}, Counter(run.spec.cell for run in runs)
    usual = usual_seconds(plan, store, specs)
    known = {cell: _seconds_of(spec, usual.get(cell), defaults) for cell, spec in specs.items()}
    guessed = sum(counts[cell] for cell in specs if known[cell] is None)
    further = {planned.id: _further_runs(planned, counts[planned.id]) for planned in plan.cells}
    budgets = {planned.benchmark: planned.fastest for planned in plan.cells if planned.fastest}
    on_named: dict[str, float] = {}
    shared = longest = 0.0
    for cell, spec in specs.items():
        each = (known[cell] or 60 * GUESSED_MINUTES) + _SECONDS_BETWEEN_RUNS
        in_a_row = further.get(cell, 0)
        if search := budgets.pop(spec.settings.trial, None):
            shared += _MARGIN * search.budget + search.repeats * each
        total = each * (counts[cell] + in_a_row)
        if named := expand_nodes(spec.settings.nodelist):
            on_named |= {name: on_named.get(name, 0) + total for name in named}
        elif (side_by_side := nodes // spec.settings.nodes) == 1 or _is_choosy(spec):
            shared += total
        else:
            shared, longest = shared + total / side_by_side, max(longest, each * (1 + in_a_row))
    seconds = _SECONDS_FOR_START_AND_REPORT + max(on_named.values(), default=0) + shared + longest
    return Estimate(math.ceil(seconds / 60), guessed)


def _seconds_of(spec: Spec, usual: float | None, defaults: Mapping[str, str]) -> float | None:
    if usual:
        return _MARGIN * usual
    limit = spec.timeout or _runtime(spec.resources)
    if timed := spec.settings.seconds:
        return limit or _MARGIN * timed + _START_UP_SECONDS
    return limit or _runtime(defaults)


def _runtime(resources: Mapping[str, str]) -> float | None:
    """Return it in seconds. A profile may give minutes, a duration such as 2h, or a formula."""
    with suppress(ValueError):
        text = resources.get("runtime", "")
        return 60 * int(text) if text.isdecimal() else parse_seconds(text)
    return None


def _further_runs(planned: PlannedCell, due: int) -> int:
    """Return the most runs that later rounds may add."""
    further = max(0, planned.precision.max - planned.repeats) if planned.precision else 0
    if (search := planned.search) and not search.largest:
        further += 2 * (search.high - search.low + 1).bit_length() + planned.repeats - due
    return further


def _is_choosy(spec: Spec) -> bool:
    """Tell whether a run cannot take just any free node. Paired runs share theirs."""
    return bool(spec.settings.constraint or spec.settings.gpu_type or spec.settings.paired)
