"""Runs both sides, round after round, until each cell has a verdict or the time is spent."""

import time
from collections.abc import Iterator
from dataclasses import replace
from textwrap import indent

from trainmark.analysis.compare.comparison import Change, Comparison
from trainmark.extract.extraction import extract
from trainmark.messages.errors import UserError, counted
from trainmark.plan.schedule.pairing import why_no_turns
from trainmark.plan.stored.plan_file import write_plan
from trainmark.report.sentences import comparison_text
from trainmark.schema.extraction import Extraction, RunDetail
from trainmark.schema.files import RUNS_CSV
from trainmark.schema.plan import PlannedCell
from trainmark.schema.run import DISTURBED, Run
from trainmark.store.tables.frames import write_table
from trainmark.system.terminal import to_stderr
from trainmark.workflow.ab.borrowed_code import check_run
from trainmark.workflow.ab.jobs import prepare, run_job
from trainmark.workflow.ab.pairs import Pair, Pairing
from trainmark.workflow.ab.shell_lines import installs_its_side
from trainmark.workflow.ab.sides import Side
from trainmark.workflow.ab.verdicts import judge_rounds, runs_table

# The runner has tried each of these rounds three times already.
_MOST_DISTURBED_ROUNDS = 2
_LONGER_BUDGET = "Raise --budget, or shorten the runs with seconds. If a run hangs, give it a timeout."


class Trial:
    """One call of `trainmark ab`, from its paired cells to their verdicts."""

    def __init__(self, pairing: Pairing, question: Comparison, better: str | None) -> None:
        self._pairing, self._question, self._better = pairing, question, better
        self._old, self._new = pairing.old, pairing.new
        # A cell that stands in two benchmarks is measured once. This has its finished rounds.
        self._finished: set[tuple[str, str, int]] = set()
        self._shown_logs: set[tuple[str, str]] = set()

    def prepare(self) -> None:
        """Refuse what would run the same code on both sides, and only then build and fetch."""
        cells = [each for pair in self._pairing.pairs for each in self._cells_of(pair)]
        for side, planned in cells:
            side.admit(planned)
        for side, planned in cells:
            prepare(side, planned.spec)

    def decide(self, budget: float) -> list[Comparison]:
        """Return a comparison for each metric that benchmarks are judged by."""
        deadline, undecided, results = (
            time.monotonic() + budget,
            list(self._pairing.pairs),
            list[Comparison](),
        )
        while ran := [pair for pair in undecided if self._run_round(pair, deadline)]:
            results = self._judge()
            is_open = {c.cells for result in results for c in result.changes if c.verdict == "inconclusive"}
            undecided = [
                pair
                for pair in self._pairing.pairs
                if (self._as_shown(pair) in is_open or not pair.rounds)
                and pair.disturbed < _MOST_DISTURBED_ROUNDS
            ]
            # The last outcome is the command's output.
            if undecided and results and not all(pair.disturbed for pair in ran):
                outcomes = " ".join(map(comparison_text.outcome, results))
                to_stderr(f"Round {max(pair.rounds for pair in ran)}: {outcomes}")
        # Even with --allow-missing, a gate that has compared nothing does not pass.
        nothing = replace(self._question, metric=self._question.metric or "throughput", blocks_gate=True)
        return self._completed(results or [nothing])

    def _cells_of(self, pair: Pair) -> list[tuple[Side, PlannedCell]]:
        return [(self._old, pair.old), (self._new, pair.new)]

    def _as_shown(self, pair: Pair) -> tuple[str, str]:
        """Return the ids of a pair as a comparison has them, with their secrets masked."""
        return self._old.redactor.text(pair.old.id), self._new.redactor.text(pair.new.id)

    def _run_round(self, pair: Pair, deadline: float) -> bool:
        """Return False if the time does not suffice. A round that is cut or disturbed does not count."""
        started, repeat = time.monotonic(), pair.rounds + 1
        if (pair.old.id, pair.new.id, repeat) not in self._finished:
            members = [side.member(planned, repeat) for side, planned in self._cells_of(pair)]
            members = members[:: 1 if repeat % 2 else -1]
            jobs = [[member] for member in members] if _why_no_turns(pair) else [members]
            if started + pair.seconds > deadline or not all(run_job(job, deadline) for job in jobs):
                return False
            pair.seconds = time.monotonic() - started
        runs = [self._checked_run(side, planned, repeat) for side, planned in self._cells_of(pair)]
        if any(run.status == DISTURBED for run in runs):
            # Its partner goes too, since only the two runs of one round make a ratio.
            for side, planned in self._cells_of(pair):
                side.store.set_attempt_aside(planned.id, repeat)
            pair.disturbed += 1
            to_stderr(f"Round {repeat} of {self._pairing.label(pair.new)} was disturbed, and does not count.")
        else:
            self._finished.add((pair.old.id, pair.new.id, repeat))
            pair.rounds, pair.disturbed = repeat, 0
        return True

    def _checked_run(self, side: Side, planned: PlannedCell, repeat: int) -> Run:
        run = side.store.read_run(planned.id, repeat)
        if run is None or run.status == "interrupted":
            reason = run.reason if run else "its runner did not start"
            raise UserError(f"{planned.benchmark} did not finish in {side.checkout.name}: {reason}")
        check_run(planned, run, side.checkout, side.other)
        return run

    def _judge(self) -> list[Comparison]:
        """Store each side's plan and runs.csv, and compare the cells that have a result on the old side."""
        if not (measured := [pair for pair in self._pairing.pairs if pair.rounds]):
            return []
        old = self._extract(self._old, [replace(pair.old, repeats=pair.rounds) for pair in measured])
        new = self._extract(self._new, [replace(pair.new, repeats=pair.rounds) for pair in measured])
        for pair in measured:
            before, after = (_runs_of(*each) for each in zip((old, new), self._keys(pair), strict=True))
            if all(run.status != "ok" for run in before):
                self._pairing.drop(pair, before[-1], after[-1])
        dropped = [self._keys(pair) for pair in measured if pair not in self._pairing.pairs]
        old, new = (_without(side, {keys[n] for keys in dropped}) for n, side in enumerate((old, new)))
        return judge_rounds(old, new, self._question, self._better)

    def _keys(self, pair: Pair) -> list[tuple[str, str]]:
        return [(pair.new.benchmark, cell) for cell in self._as_shown(pair)]

    def _extract(self, side: Side, cells: list[PlannedCell]) -> Extraction:
        write_plan(side.store, plan := replace(side.plan, cells=cells))
        extraction = extract(plan, side.store, with_history=False)
        write_table(side.store.root / RUNS_CSV, runs_table(extraction))
        for run in extraction.details:
            if run.status == "interrupted":  # what it loaded has changed since, which is no fault of a side
                raise UserError(
                    f"a run of {run.benchmark} in {side.checkout.name} does not count: {run.reason}"
                )
            # Its status and reason stand in the table.
            if run.log_tail and (run.benchmark, run.log_tail) not in self._shown_logs:
                self._shown_logs.add((run.benchmark, run.log_tail))
                to_stderr(f"The end of {run.benchmark}'s log in {side.checkout.name}:")
                to_stderr(indent(run.log_tail, "    "))
        return extraction

    def _completed(self, results: list[Comparison]) -> list[Comparison]:
        """Add the cells that have no ratio, and the notes."""
        pairing, changes = self._pairing, [change for result in results for change in result.changes]
        for pair in pairing.pairs:
            if pair.disturbed >= _MOST_DISTURBED_ROUNDS or (pair.disturbed and not pair.rounds):
                change = next((each for each in changes if each.cells == self._as_shown(pair)), None)
                if change is None:
                    pairing.untested.append(change := Change(pairing.label(pair.new)))
                change.remark, change.blocks_gate = "other programs took its cores", True
                change.remedy = (
                    "Stop them and run again, or accept their load with other_load: 100% in the config."
                )
            elif not pair.rounds:
                remark = "the budget ended before it had run once on both sides"
                pairing.untested.append(
                    Change(pairing.label(pair.new), remark=remark, blocks_gate=True, remedy=_LONGER_BUDGET)
                )
        results[0].changes += pairing.untested
        if not results[0].changes:
            raise UserError(f"no cell can be compared. {' '.join(dict.fromkeys(pairing.notes))}")
        results[0].warnings += dict.fromkeys(pairing.notes)
        # The others have that remedy under "Not tested".
        if unclear := [c for c in changes if c.verdict == "inconclusive" and not c.blocks_gate]:
            results[0].warnings.append(
                f"The budget ended before {counted(len(unclear), 'cell')} had a verdict. Raise --budget."
            )
        for pair in pairing.pairs:
            own = (each for each in results if any(c.cells == self._as_shown(pair) for c in each.changes))
            result = next(own, results[0])
            result.warnings += [note for note in self._notes_on(pair) if note not in result.warnings]
        return results

    def _notes_on(self, pair: Pair) -> Iterator[str]:
        """Yield what the reader should know about a pair whose first round went well."""
        old, new = (side.store.read_run(planned.id, 1) for side, planned in self._cells_of(pair))
        if not (pair.rounds and old and new and old.status == new.status == "ok"):
            return
        if not (old.turns or new.turns):
            reason = _why_no_turns(pair) or old.unpaired or new.unpaired
            reason = reason or "its program does not call trainmark.timed on both"
            yield f"The two sides of {pair.new.benchmark} took no turns, because {reason}."
        before, after = (
            {*cell.spec.inputs.values(), *run.code.values()}
            for cell, run in [(pair.old, old), (pair.new, new)]
        )
        if before == after and not installs_its_side(pair.new.spec.settings):
            yield f"No file that {pair.new.benchmark} is known to read differs between the sides."


def _why_no_turns(pair: Pair) -> str:
    if installs_its_side(pair.new.spec.settings):
        return "each installs its package over the other's"
    return why_no_turns(pair.new.spec)


def _runs_of(side: Extraction, key: tuple[str, str]) -> list[RunDetail]:
    return [run for run in side.details if (run.benchmark, run.cell) == key]


def _without(side: Extraction, keys: set[tuple[str, str]]) -> Extraction:
    """Leave out the cells with these benchmarks and ids."""
    cells = [planned for planned in side.plan.cells if (planned.benchmark, planned.id) not in keys]
    is_kept = [key not in keys for key in zip(side.runs["benchmark"], side.runs["cell"], strict=True)]
    return replace(side, plan=replace(side.plan, cells=cells), runs=side.runs[is_kept])
