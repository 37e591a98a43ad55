"""Which runs are due, why, and in what order."""

from collections import defaultdict
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from trainmark import store
from trainmark.schema.errors import UserError, suggest
from trainmark.schema.files import digest
from trainmark.schema.handover import Entry, Plan
from trainmark.schema.run import Run, is_settled, raised_limit
from trainmark.schema.spec import Spec


@dataclass(frozen=True)
class DueRun:
    spec: Spec
    repeat: int
    why: str


def cells_to_rerun(plan: Plan, pattern: str) -> set[str]:
    """Those that match, and under `rerun_stale` those that changed. Results that cannot be renewed stay."""
    chosen = matching(plan.entries, pattern) if pattern else []
    if plan.rerun_stale:
        chosen += [entry for entry in plan.entries if entry.changes]
    return {entry.cell for entry in chosen if not entry.skip_reason}


def matching(entries: list[Entry], pattern: str) -> list[Entry]:
    """The entries whose cell id or benchmark matches the glob."""
    found = [e for e in entries if fnmatchcase(e.cell, pattern) or fnmatchcase(e.benchmark, pattern)]
    if not found:
        raise UserError(
            f"rerun={pattern} matches no benchmark name and no cell id (`trainmark plan` lists those). "
            + suggest(pattern, dict.fromkeys(entry.benchmark for entry in entries))
        )
    return found


def due_runs(plan: Plan, rerun: set[str]) -> list[DueRun]:
    """Every cell once, then again, in an order that differs per round, so that drift favours no cell."""
    store.refuse_newer_results()
    by_cell = defaultdict(list)
    for entry in plan.entries:
        if not entry.skip_reason and not entry.files:
            by_cell[entry.cell].append(entry)
    rounds = defaultdict(list)
    for cell, entries in by_cell.items():
        spec = _shared_spec(entries)
        for repeat in range(1, max(entry.repeats for entry in entries) + 1):
            stored = store.read_run(cell, repeat)
            if cell in rerun:
                rounds[repeat].append(DueRun(spec, repeat, "rerun was asked for"))
            elif not all(is_settled(stored, e.spec) for e in entries if repeat <= e.repeats):
                rounds[repeat].append(DueRun(spec, repeat, _why(stored, spec)))
    ordered: list[DueRun] = []
    previous: list[str] = []
    for repeat in sorted(rounds):
        runs = sorted(rounds[repeat], key=lambda run: digest([run.spec.cell, run.repeat]))
        if [run.spec.cell for run in runs] == previous:
            runs.reverse()
        previous = [run.spec.cell for run in runs]
        ordered += runs
    return ordered


def _why(stored: Run | None, spec: Spec) -> str:
    if stored is None:
        return "not measured yet"
    if limit := raised_limit(stored, spec):
        return f"the last attempt ended as {stored.status}, and {limit} was raised since"
    return f"the last attempt ended as {stored.status}" if stored.started else stored.reason


def _shared_spec(entries: list[Entry]) -> Spec:
    """A cell in several benchmarks runs once: under the longest limits, expecting what all of them expect."""
    specs = [entry.spec for entry in entries]
    return replace(
        specs[0],
        timeout=_longest([spec.timeout for spec in specs]),
        stall_timeout=_longest([spec.stall_timeout for spec in specs]),
        resources={name: value for spec in reversed(specs) for name, value in spec.resources.items()},
        log_limit=max(spec.log_limit for spec in specs),
        expect=[end for end in specs[0].expect if all(end in spec.expect for spec in specs)],
    )


def _longest(limits: list[float | None]) -> float | None:
    return None if None in limits else max(filter(None, limits))
