"""One call of `trainmark time`, from its request to its findings."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from trainmark.analysis.analyse import analyse
from trainmark.analysis.timing import Timing, judge_commands
from trainmark.extract.extraction import extract
from trainmark.messages.errors import UserError
from trainmark.plan.stored.plan_file import write_plan
from trainmark.store import Store
from trainmark.workflow import direct
from trainmark.workflow.budget_clock import budget_clock
from trainmark.workflow.rounds.scheduler import Scheduler
from trainmark.workflow.timing.commands import Request, plan_commands
from trainmark.workflow.timing.policy import UntilKnown
from trainmark.workflow.timing.progress import RoundProgress


class Findings(NamedTuple):
    timing: Timing
    was_interrupted: bool


def time_commands(request: Request, output: Path | None) -> Findings:
    """Measure the commands. Ctrl-C ends the rounds, and keeps those that were complete."""
    with _store_in(output) as store:
        plan, was_interrupted = plan_commands(request, store), False
        store.root.mkdir(parents=True, exist_ok=True)
        deadline = budget_clock.now() + request.budget
        with RoundProgress([planned.label for planned in plan.cells], request.budget) as progress:
            policy = UntilKnown(plan, store, request.within, deadline, progress.end_round)
            try:
                direct.execute(Scheduler([policy]), deadline)
            except KeyboardInterrupt:
                was_interrupted = True
        policy.forget_cut_runs()
        analysis = analyse(extract(plan, store, with_history=False))
        if output:
            from trainmark.report.publish import publish  # matplotlib is slow to import

            write_plan(store, plan)
            publish(analysis, store)
    return Findings(judge_commands(analysis.rows, request.within), was_interrupted)


@contextmanager
def _store_in(output: Path | None) -> Iterator[Store]:
    """Provide a store without earlier results: in `output`, which need not exist yet, or a temporary one."""
    if output is None:
        with tempfile.TemporaryDirectory(prefix="trainmark-", ignore_cleanup_errors=True) as folder:
            yield Store(Path(folder).resolve())
        return
    if os.path.lexists(output) and (not output.is_dir() or any(output.iterdir())):
        raise UserError(f"{output} exists, and time replaces nothing. Give --output a new or empty folder.")
    yield Store(output.resolve())
