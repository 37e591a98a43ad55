"""Compares the rounds that two sides have had so far."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from textwrap import indent

import pandas as pd

from trainmark.analysis.compare.compared_cells import ComparedCell
from trainmark.analysis.compare.comparison import Comparison
from trainmark.analysis.compare.comparisons import main_metric
from trainmark.analysis.compare.runs import compare_runs
from trainmark.analysis.stats.intervals import LogDifference
from trainmark.analysis.stats.paired import paired_ratio
from trainmark.analysis.tables import runs_with_own_warnings
from trainmark.extract.extraction import extract
from trainmark.extract.result import Extraction, RunDetail
from trainmark.messages.errors import UserError
from trainmark.plan import labels
from trainmark.plan.stored.plan_file import write_plan
from trainmark.schema.files import RUNS_CSV
from trainmark.schema.plan import PlannedCell
from trainmark.schema.status import Status
from trainmark.store.tables.frames import write_table
from trainmark.system.terminal import to_stderr
from trainmark.workflow.ab.pairs import Pair, Pairing
from trainmark.workflow.ab.sides import Side

# A benchmark's name, and the id of one of its cells.
_CellKey = tuple[str, str]


@dataclass
class Judge:
    """Turns the stored runs of both sides into verdicts, after each round."""

    pairing: Pairing
    # Its title, metric and threshold are those that the user asked for.
    question: Comparison
    better: str | None
    _shown_logs: set[tuple[str, str]] = field(default_factory=set)

    def compare(self) -> list[Comparison]:
        """Return a comparison for each metric. A pair with no result on the old side is dropped."""
        pairing = self.pairing
        if not (measured := [pair for pair in pairing.pairs if pair.rounds]):
            return []
        old = self._extract(pairing.old, [replace(pair.old, repeats=pair.rounds) for pair in measured])
        new = self._extract(pairing.new, [replace(pair.new, repeats=pair.rounds) for pair in measured])
        for pair in measured:
            before, after = map(_runs_of, (old, new), self._keys(pair))
            if all(run.status is not Status.OK for run in before):
                pairing.drop(pair, before[-1], after[-1])
        dropped = [self._keys(pair) for pair in measured if pair not in pairing.pairs]
        old, new = (_without(side, {keys[n] for keys in dropped}) for n, side in enumerate((old, new)))
        return _compare_by_metric(old, new, self.question, self.better)

    def _keys(self, pair: Pair) -> list[_CellKey]:
        return [(pair.new.benchmark, cell) for cell in self.pairing.masked_ids(pair)]

    def _extract(self, side: Side, cells: list[PlannedCell]) -> Extraction:
        """Read a side's runs, and store its plan and its runs.csv for whoever keeps the folder."""
        write_plan(side.store, plan := replace(side.plan, cells=cells))
        extraction = extract(plan, side.store, with_history=False)
        write_table(side.store.root / RUNS_CSV, runs_with_own_warnings(extraction))
        for run in extraction.details:
            if run.status is Status.INTERRUPTED:  # what it loaded has changed, which is no fault of a side
                raise UserError(
                    f"a run of {run.benchmark} in {side.checkout.name} does not count: {run.reason}"
                )
            # Its status and reason stand in the table.
            if run.log_tail and (run.benchmark, run.log_tail) not in self._shown_logs:
                self._shown_logs.add((run.benchmark, run.log_tail))
                to_stderr(f"The end of {run.benchmark}'s log in {side.checkout.name}:")
                to_stderr(indent(run.log_tail, "    "))
        return extraction


def _runs_of(side: Extraction, key: _CellKey) -> list[RunDetail]:
    return [run for run in side.details if (run.benchmark, run.cell) == key]


def _without(side: Extraction, keys: set[_CellKey]) -> Extraction:
    cells = [planned for planned in side.plan.cells if (planned.benchmark, planned.id) not in keys]
    is_kept = [key not in keys for key in zip(side.runs["benchmark"], side.runs["cell"], strict=True)]
    return replace(side, plan=replace(side.plan, cells=cells), runs=side.runs[is_kept])


def _compare_by_metric(
    old: Extraction, new: Extraction, question: Comparison, better: str | None
) -> list[Comparison]:
    """Return a comparison for each metric that benchmarks are judged by."""
    # From both sides, since one that has stopped training has only a wall time.
    both, benchmarks = (
        pd.concat([side.runs[["benchmark", "metric"]] for side in (old, new)]),
        defaultdict(list),
    )
    for name, cells in labels.by_benchmark(new.plan.cells).items():
        benchmarks[question.metric or main_metric(cells, both[both["benchmark"] == name])].append(name)
    return [
        _compare(old, new, names, Comparison(question.title, metric, question.threshold), better)
        for metric, names in benchmarks.items()
    ]


def _compare(
    old: Extraction, new: Extraction, benchmarks: list[str], result: Comparison, better: str | None
) -> Comparison:
    before, after = (
        runs[runs["benchmark"].isin(benchmarks)] for runs in map(runs_with_own_warnings, (old, new))
    )
    return compare_runs(before, after, result, better, by_axes=False, paired=_by_rounds, in_rounds=True)


def _by_rounds(old: ComparedCell, new: ComparedCell) -> LogDifference | None:
    """Take the ratio of a round's two runs, which ran close in time, for one sample."""
    rounds = {
        name: {repeat: value for repeat, value in cell.by_repeat.items() if value > 0}
        for name, cell in (("old", old), ("new", new))
    }
    ratio = paired_ratio(rounds, "new", "old")
    return ratio.difference if ratio and ratio.n > 1 else None
