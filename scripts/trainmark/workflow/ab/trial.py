"""One call of `trainmark ab`, from its paired cells to the comparisons that it prints."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from trainmark.analysis.compare.comparison import Change, Comparison, Difference, Verdict
from trainmark.messages.errors import UserError
from trainmark.messages.workflow import AbMessage
from trainmark.provenance.reader.cell import cell_lines
from trainmark.report.comparison_result import ExplainedChange
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.status import Status
from trainmark.workflow import direct
from trainmark.workflow.ab.explanations import explain_changes, write_report
from trainmark.workflow.ab.pairs import Pair, Pairing
from trainmark.workflow.ab.policy import UntilVerdict
from trainmark.workflow.ab.profiles import Explain
from trainmark.workflow.ab.sides import plan_both
from trainmark.workflow.ab.verdicts import Judge
from trainmark.workflow.ab.workspace import checked_out
from trainmark.workflow.budget_clock import budget_clock
from trainmark.workflow.rounds.scheduler import Scheduler


class Trial(NamedTuple):
    """A finished comparison of two sides."""

    pairing: Pairing
    # One for each metric that benchmarks are judged by.
    results: list[Comparison]
    explained: list[ExplainedChange]


def compare_revisions(
    old: str,
    new: str,
    config: Path,
    question: Comparison,
    better: str | None,
    budget: float,
    output: Path | None,
    explain: Explain,
) -> Trial:
    """Check out two revisions or folders, and measure them against each other."""
    with checked_out(old, new, output) as checkouts:
        pairing = Pairing(*plan_both(*checkouts, config), config)
        results = compare_sides(pairing, question, better, budget, explain)
        if checkouts[0].commit != checkouts[1].commit:
            difference = Difference("commit", *({each.commit or each.name} for each in checkouts))
            for result in results:
                result.differences.insert(0, difference)
        explained = explain_changes(pairing, results, explain)
        if output and any(pair.rounds for pair in pairing.pairs):
            write_report(pairing, results, explained)
    return Trial(pairing, results, explained)


def compare_sides(
    pairing: Pairing,
    question: Comparison,
    better: str | None,
    budget: float,
    explain: Explain = Explain.NONE,
    most_rounds: int | None = None,
) -> list[Comparison]:
    """Measure both sides for at most `budget` seconds, and return a comparison for each metric."""
    cells = [each for pair in pairing.pairs for each in pairing.sides_of(pair)]
    # What would run the same code on both sides is refused before anything is built or fetched.
    for side, planned in cells:
        side.admit(planned)
    for side, planned in cells:
        direct.provide_for(planned.spec, str(side.checkout.folder))
    deadline = budget_clock.now() + budget
    policy = UntilVerdict(pairing, Judge(pairing, question, better), deadline, explain, most_rounds)
    direct.execute(Scheduler([policy]), deadline)
    # Even with --allow-missing, a gate that has compared nothing does not pass.
    results = policy.results or [replace(question, metric=question.metric or "throughput", blocks_gate=True)]
    _add_untested(results, pairing)
    _add_notes(results, pairing)
    return results


def _add_untested(results: list[Comparison], pairing: Pairing) -> None:
    """Give a row to each cell that has no ratio, and let those that were disturbed block the gate."""
    changes = [change for result in results for change in result.changes]
    for pair in pairing.pairs:
        if pair.is_given_up or not pair.rounds:
            own = [change for change in changes if change.cells == pairing.masked_ids(pair)]
            if not (own and pair.disturbed):
                pairing.untested += (own := [Change(pairing.label(pair.new))])
            reason = AbMessage.AB_DISTURBED() if pair.disturbed else AbMessage.AB_NO_TIME_FOR_A_ROUND()
            for change in own:
                change.reason, change.blocks_gate = reason, True
    results[0].changes += pairing.untested
    if not results[0].changes:
        raise UserError(f"no cell can be compared. {' '.join(dict.fromkeys(map(str, pairing.notes)))}")


def _add_notes(results: list[Comparison], pairing: Pairing) -> None:
    results[0].warnings += dict.fromkeys(pairing.notes)
    changes = [change for result in results for change in result.changes]
    # Those that block the gate have their remedy under "Not tested".
    if unclear := [each for each in changes if each.verdict is Verdict.INCONCLUSIVE and not each.blocks_gate]:
        results[0].warnings.append(AbMessage.AB_NO_TIME_FOR_A_VERDICT(cells=len(unclear)))
    for pair in pairing.pairs:
        own = (each for each in results if any(c.cells == pairing.masked_ids(pair) for c in each.changes))
        result = next(own, results[0])
        result.warnings += [note for note in _notes_on(pair, pairing) if note not in result.warnings]


def _notes_on(pair: Pair, pairing: Pairing) -> Iterator[Diagnostic]:
    """Yield what the reader should know about a pair whose first round went well."""
    old, new = (side.store.read_run(planned.id, 1) for side, planned in pairing.sides_of(pair))
    if not (pair.rounds and old and new and old.status is new.status is Status.OK):
        return
    if not (old.turns or new.turns):
        reason = pairing.why_no_turns(pair) or old.unpaired or new.unpaired or AbMessage.AB_NOT_TIMED()
        yield AbMessage.AB_NO_TURNS(benchmark=pair.new.benchmark, reason=str(reason))
    before, after = (
        {*cell.spec.inputs.values(), *run.code.values()} for cell, run in [(pair.old, old), (pair.new, new)]
    )
    if before == after and not cell_lines(pair.new.spec.settings).installs_its_folder:
        yield AbMessage.AB_SAME_FILES(benchmark=pair.new.benchmark)
