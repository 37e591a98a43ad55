"""The short trials of `find_fastest`, and what a config must not ask of such a search."""

import math
from dataclasses import replace

from trainmark.config.source import ConfigProblem, Place
from trainmark.plan import identity
from trainmark.schema.fastest import FEWEST_FRESH_RUNS, Contender
from trainmark.schema.plan import PlannedCell
from trainmark.schema.run import Run
from trainmark.schema.settings import SECONDS, Settings
from trainmark.schema.spec import Spec
from trainmark.schema.status import Status
from trainmark.workloads import workload_of
from trainmark.workloads.interface import SHORT_SECONDS

_SHARE_OF_A_FULL_RUN = 0.2


def enter_search(cells: list[PlannedCell], budget: float, place: Place) -> None:
    """Make contenders of those of a benchmark's cells that can run here."""
    for planned in cells:
        if refusal := _refusal(planned, budget):
            raise ConfigProblem((*place, "find_fastest"), refusal)
    runnable = [planned for planned in cells if not planned.skip_reason]
    for planned in runnable:
        planned.spec = replace(planned.spec, expect=sorted({*planned.spec.expect, Status.OOM}))
        planned.fastest = Contender(budget, planned.repeats, trial_of(planned).cell)
    if len({planned.fastest.trial_cell for planned in runnable if planned.fastest}) < len(runnable):
        raise ConfigProblem(
            (*place, "find_fastest"),
            "some cells differ only in their length or profile, which a short trial lacks. Give one of each",
        )


def trial_of(planned: PlannedCell) -> Spec:
    """Return the cell that stores the trials of this one. It keeps the warm-up, so that its rate is alike."""
    spec, settings = planned.spec, workload_of(planned).shortened()
    if seconds := _timed_seconds(spec.settings):
        settings = replace(settings, seconds=trial_seconds(seconds))
    settings = replace(settings, warmup=spec.settings.warmup, trial=planned.benchmark)
    made = identity.make_spec(settings, spec.inputs)
    return replace(spec, cell=made.cell, settings=made.settings, why=False, timing_outside_id={})


def was_cut_short(record: Run, spec: Spec) -> bool:
    """Tell whether the budget has ended a trial, and not the config's own limit, which `spec` has."""
    timed_out = record.diagnostic is not None and record.diagnostic.fields.get("limit") == "timeout"
    is_our_limit = record.limits.get("timeout", math.inf) < (spec.timeout or math.inf)
    return timed_out and is_our_limit and bool(spec.settings.trial)


def trial_seconds(timed_seconds: float) -> float:
    return min(timed_seconds, max(SHORT_SECONDS, _SHARE_OF_A_FULL_RUN * timed_seconds))


def extra_seconds(full: Settings, trial: Settings, step_seconds: float) -> float:
    """Return how much longer than its trial a cell's full run takes."""
    if full.steps and not trial.steps:
        return max(0, full.steps * step_seconds - trial.seconds)
    return _timed_seconds(full) - _timed_seconds(trial)


def _timed_seconds(settings: Settings) -> float:
    """Return 0 for a cell whose length is given in steps, or is up to its command."""
    return settings.seconds or (SECONDS if settings.timed and not settings.steps else 0)


def _refusal(planned: PlannedCell, budget: float) -> str:
    settings, training = planned.spec.settings, planned.spec.training
    if planned.search:
        return "this takes the place of a search in batch_size. List the sizes to try, as in [8, 16, 32, 64]"
    if planned.precision:
        return "the budget decides how long this runs, and `within` would too. Give repeats a number"
    if planned.forecast:
        return "only the winner gets a figure, and a forecast needs several. Give the forecast a benchmark"
    if settings.faults or (training and (training.epochs or training.target)):
        return "a short trial cannot stand for epochs, a target or faults. Give seconds or steps instead"
    seconds, runs = _timed_seconds(settings), min(planned.repeats, FEWEST_FRESH_RUNS)
    if not planned.spec.inherited_timing and budget <= (least := runs * seconds + trial_seconds(seconds)):
        return (
            f"a budget of {budget:g} s is too short: one trial and the winner's runs measure for "
            f"{least:g} s, and must start, too. Raise the budget, or lower seconds"
        )
    return ""
