"""Explains the cells of a finished comparison, and writes the report that `--output` keeps."""

from collections.abc import Iterator
from dataclasses import replace

from trainmark.analysis.analyse import analyse
from trainmark.analysis.compare.comparison import Change, Comparison
from trainmark.analysis.measured_cell import collect_cells
from trainmark.analysis.tables import runs_with_own_warnings
from trainmark.analysis.why.explanation import Explained, explain
from trainmark.extract.extraction import extract
from trainmark.extract.result import Extraction
from trainmark.plan.stored.plan_file import write_plan
from trainmark.report.comparison_result import OLD_SIDE, ExplainedChange
from trainmark.report.sentences.comparison_text import worst_first
from trainmark.schema.files import RUNS_CSV
from trainmark.workflow.ab.pairs import Pairing
from trainmark.workflow.ab.profiles import Explain, with_why
from trainmark.workflow.ab.sides import Side


def explain_changes(pairing: Pairing, results: list[Comparison], which: Explain) -> list[ExplainedChange]:
    """Explain the chosen cells from all their rounds, also those that came after the verdict."""
    chosen = [change for change in _judged(results) if which.covers(pairing.pair_of(change), change)]
    if not chosen:
        return []
    old, new = (
        {(cell.benchmark, cell.id): cell for cell in collect_cells(_extract(pairing, side, chosen))}
        for side in (pairing.old, pairing.new)
    )
    found = []
    for change in chosen:
        pair = pairing.pair_of(change)
        old_id, new_id = pairing.masked_ids(pair)
        before, after = old[pair.new.benchmark, old_id], new[pair.new.benchmark, new_id]
        before.name, after.name = OLD_SIDE, change.label
        if explanation := explain(after, before, change.metric):
            found.append(ExplainedChange(change, Explained(after, before, explanation)))
    return found


def write_report(pairing: Pairing, results: list[Comparison], explained: list[ExplainedChange]) -> None:
    """Render the new side's report, with the comparisons and their causes in it."""
    from trainmark.report.publish import publish  # matplotlib is slow to import

    new = _extract(pairing, pairing.new, [each.change for each in explained])
    analysis = replace(analyse(new), comparisons=results)
    # The comparisons have the warnings of both sides, and without advice on how to renew a stored result.
    analysis.tables[RUNS_CSV] = runs_with_own_warnings(new)
    for section in analysis.sections:
        section.notices = {}
        section.against_old = [each for _, each in explained if each.cell.benchmark == section.name]
    publish(analysis, pairing.new.store)


def _judged(results: list[Comparison]) -> Iterator[Change]:
    return (change for result in results for change in worst_first(result) if change.cells and change.ratio)


def _extract(pairing: Pairing, side: Side, explained: list[Change]) -> Extraction:
    """Read all rounds of one side, and store its plan for whoever keeps the folder."""
    with_profiles = list(map(pairing.pair_of, explained))
    cells = [
        replace(with_why(planned, pair in with_profiles), repeats=max([pair.rounds, *pair.profiled]))
        for pair in pairing.pairs
        for its_side, planned in pairing.sides_of(pair)
        if pair.rounds and its_side is side
    ]
    write_plan(side.store, plan := replace(side.plan, cells=cells))
    return extract(plan, side.store, with_history=False)
