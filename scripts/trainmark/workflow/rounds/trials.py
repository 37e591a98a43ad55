"""Reads the stored runs of one search for the fastest cell, and writes its next step into the plan.

All follows from the stored runs, so that any invocation can resume the search.
"""

import math
from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from itertools import count, takewhile
from typing import NamedTuple

from trainmark.analysis.fastest.rates import Evidence, metric_of_search
from trainmark.analysis.fastest.search import Attempt, Candidate, Decision, decide, longest_trial
from trainmark.analysis.fastest.settings import memory_needs
from trainmark.extract.runs.run import extract_run
from trainmark.messages.fastest import FastestMessage
from trainmark.plan import labels
from trainmark.plan.schedule.due import DueRun, RunKey
from trainmark.plan.schedule.trials import extra_seconds, trial_of, was_cut_short
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.fastest import Contender, Standing
from trainmark.schema.plan import PlannedCell
from trainmark.schema.run import Run, is_settled
from trainmark.schema.status import FAILURES, Status
from trainmark.workflow.rounds.agenda import Agenda

# The time between two runs counts too, but not a long wait, such as one in a cluster's queue or for the
# machine lock. The latest ordinary pause stands in for that.
_LONGEST_PAUSE = 5.0
_WHY_SKIPPED = {
    Standing.UNDECIDED: FastestMessage.FASTEST_UNFINISHED,
    Standing.SLOWER: FastestMessage.SLOWER_IN_TRIALS,
    Standing.TIED: FastestMessage.TIED_IN_TRIALS,
    Standing.UNREACHED: FastestMessage.BUDGET_ENDED_FIRST,
}


class _Ended(NamedTuple):
    """A trial or a full run, as it is stored."""

    key: RunKey
    record: Run
    status: Status
    numbers: dict[str, tuple[float, str]]
    total_is_assumed: bool = False


class Trials:
    """The search of one benchmark. Its cells are known by their positions."""

    def __init__(self, cells: list[PlannedCell], agenda: Agenda) -> None:
        self._cells, self._agenda = cells, agenda
        self._entries = [planned.fastest for planned in cells if planned.fastest]
        self._budget, self._repeats = self._entries[0].budget, self._entries[0].repeats
        self._trial_cells = [replace(planned, spec=trial_of(planned)) for planned in cells]
        self._blank = [Candidate(labels.facets(planned), *memory_needs(planned)) for planned in cells]
        self._names, self._varying = labels.cell_labels(cells), labels.varying_columns(cells)
        self._known: dict[tuple[RunKey, str], _Ended] = {}

    def advance(self) -> DueRun | None:
        """Give each cell its standing, and the winner its repeats. Return the trial that is due, if any."""
        trials = [self._read(planned) for planned in self._trial_cells]
        runs = [self._full_runs(planned) for planned in self._cells]
        if isinstance(compared := self._metric(trials), Diagnostic):
            for position in range(len(self._cells)):
                self._enter(position, standing=Standing.NOT_COMPARABLE, reason=compared)
            return None
        metric, is_time = compared
        timed = _with_times([each for own in trials + runs for each in own])
        candidates = [
            replace(
                self._blank[position],
                extra_seconds=self._extra_seconds(position, trials[position]),
                trials=[_with_speed(timed[each.key], each, metric, is_time) for each in trials[position]],
                runs=[timed[each.key] for each in runs[position]],
            )
            for position in range(len(self._cells))
        ]
        decision = decide(candidates, self._budget, self._repeats)
        due = self._retry(trials, candidates) or self._next_trial(decision, trials)
        for position, candidate in enumerate(candidates):
            facts = {"metric": metric, "spent": decision.spent, "trials": len(candidate.trials)}
            if due:
                self._enter(position, reason=FastestMessage.FASTEST_UNFINISHED(), **facts)
            else:
                verdict = self._verdict(position, decision, trials[position] + runs[position], metric)
                self._enter(position, **verdict, **facts)
        if decision.ranking and not due:
            self._cells[decision.ranking[0]].repeats = decision.fresh_runs
        return due

    def _enter(self, position: int, **facts: object) -> None:
        entry: Contender = replace(self._entries[position], **facts)  # type: ignore[arg-type]
        self._cells[position].fastest, self._cells[position].repeats = entry, 1

    def _verdict(
        self, position: int, decision: Decision, own: list[_Ended], metric: str
    ) -> dict[str, object]:
        standing = decision.standings[position]
        rank = decision.ranking.index(position) + 1 if position in decision.ranking else 0
        verdict: dict[str, object] = {"standing": standing, "rank": rank}
        if standing is Standing.TOO_LARGE:
            culprit = self._cells[decision.ruled_out_by[position]]
            return verdict | {"reason": FastestMessage.RULED_OUT_BY_MEMORY(cell=self._names[culprit.id])}
        if standing is Standing.UNREACHED and own and (limit := own[0].record.limits.get("timeout")):
            return verdict | {"reason": FastestMessage.TRIAL_TOO_LONG(seconds=limit)}
        if standing is not Standing.FAILED:
            return verdict | {"reason": _WHY_SKIPPED[standing]() if standing in _WHY_SKIPPED else None}
        if failed := [each for each in own if each.status in FAILURES]:
            return verdict | {"failed_run": max(failed, key=lambda each: each.status is Status.OOM).key}
        worst = min((each for each in own if each.status is Status.OK), key=lambda e: e.numbers[metric][0])
        reason = FastestMessage.TRIAL_WITHOUT_SPEED(metric=metric, value=worst.numbers[metric][0])
        return verdict | {"failed_run": worst.key, "reason": reason}

    def _next_trial(self, decision: Decision, trials: list[list[_Ended]]) -> DueRun | None:
        if decision.trial is None:
            return None
        spec, taken = self._trial_cells[decision.trial].spec, {each.key for each in trials[decision.trial]}
        repeat = next(n for n in count(1) if (spec.cell, n) not in taken)
        timeout = min(spec.timeout or math.inf, decision.time_limit)
        limited = replace(spec, timeout=timeout, expect=sorted({*spec.expect, Status.TIMEOUT}))
        return DueRun(limited, repeat, "a short trial")

    def _retry(self, trials: list[list[_Ended]], candidates: list[Candidate]) -> DueRun | None:
        """Like any run, a trial that put its cell out of the search is tried again by the next call."""
        for planned, own, candidate in zip(self._trial_cells, trials, candidates, strict=True):
            for each in own if candidate.has_failed else ():
                is_open = each.status in FAILURES and not is_settled(each.record, planned.spec)
                if is_open and each.key not in self._agenda.handed_out:
                    timeout = min(
                        planned.spec.timeout or math.inf, longest_trial(self._budget, self._repeats)
                    )
                    why = f"its last trial ended as {each.status}"
                    return DueRun(replace(planned.spec, timeout=timeout), each.key[1], why)
        return None

    def _metric(self, trials: list[list[_Ended]]) -> tuple[str, bool] | Diagnostic:
        if not (good := [each for own in trials for each in own if each.status is Status.OK]):
            return "", False
        units = {
            name: unit
            for name, (_, unit) in good[0].numbers.items()
            if all(name in each.numbers and each.numbers[name][1] == unit for each in good)
        }
        declared = defaultdict(list)
        for planned in self._cells:
            for name, metric in planned.metrics.items():
                declared[name].append(metric)
        shapes = {each.record.step_shapes for each in good}
        ranks = {max(1, each.record.loaded.ranks if each.record.loaded else 0) for each in good}
        is_assumed = any(each.total_is_assumed for each in good)
        return metric_of_search(Evidence(units, self._varying, declared, shapes, len(ranks) > 1, is_assumed))

    def _extra_seconds(self, position: int, trials: list[_Ended]) -> float:
        step_ms = max(
            (each.numbers["step_time"][0] for each in trials if "step_time" in each.numbers), default=0
        )
        full, trial = self._cells[position].spec, self._trial_cells[position].spec
        if full.inherited_timing and not any(each.record.timed for each in trials):
            return 0  # the command ignores its seconds
        return extra_seconds(full.settings, trial.settings, step_ms / 1000)

    def _full_runs(self, planned: PlannedCell) -> list[_Ended]:
        """Return a cell's repeats, up to the first that is still to be made."""
        numbered = enumerate(self._read(planned)[: self._repeats], 1)
        return [each for _, each in takewhile(lambda pair: pair[0] == pair[1].key[1], numbered)]

    def _read(self, planned: PlannedCell) -> list[_Ended]:
        """Return a cell's runs that have ended. One that an earlier call left unfinished is due again."""
        store, handed_out, found = self._agenda.store, self._agenda.handed_out, []
        if planned.id in self._agenda.outdated:
            return []
        repeats = {*store.repeats(planned.id), *(repeat for cell, repeat in handed_out if cell == planned.id)}
        for repeat in sorted(repeats):
            key, record = (planned.id, repeat), store.read_run(planned.id, repeat) or Run(Status.INTERRUPTED)
            if record.status is Status.INTERRUPTED:
                found += [_Ended(key, record, Status.FAILED, {})] if key in handed_out else []
                continue
            if (key, record.started) not in self._known:
                run = extract_run(planned, repeat, store)
                status = Status.INTERRUPTED if was_cut_short(record, planned.spec) else run.detail.status
                self._known[key, record.started] = _Ended(
                    key, record, status, run.numbers, run.total_is_assumed
                )
            found.append(self._known[key, record.started])
        return found


def _with_speed(attempt: Attempt, trial: _Ended, metric: str, is_time: bool) -> Attempt:
    if trial.status is not Status.OK:
        return attempt
    if not 0 < (value := trial.numbers[metric][0]) < math.inf:
        return attempt._replace(status=Status.INVALID)
    return attempt._replace(speed=1 / value if is_time else value)


def _with_times(runs: list[_Ended]) -> dict[RunKey, Attempt]:
    """Return the time that each run has taken of the budget, with the workflow's pause before it."""

    def between(earlier: str, later: str) -> float:
        return max(0, (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds())

    attempts, before = {each.key: Attempt(each.status, 0) for each in runs}, None
    pause = _LONGEST_PAUSE
    for each in sorted(
        (e for e in runs if e.record.started and e.record.ended), key=lambda e: e.record.started
    ):
        record, once = each.record, 0.0
        seconds = between(record.started, record.ended)
        if before and before.invocation == record.invocation:
            if (gap := between(before.ended, record.started)) < _LONGEST_PAUSE:
                pause = gap
            seconds += pause
        elif record.start == "fork":  # it has waited for its parent's imports
            once = seconds - (record.wall_time or seconds)
        attempts[each.key], before = Attempt(each.status, seconds, once=once), record
    return attempts
