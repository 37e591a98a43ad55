"""`trainmark ab`."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from trainmark.cli.compare import EXIT_STATUSES as EXIT_STATUSES
from trainmark.cli.compare import AllowMissing, Better, Strict, Threshold, ask, print_comparison, title
from trainmark.cli.result_files import JsonFile, JunitFile, result_files
from trainmark.config.values import parse_seconds
from trainmark.messages.errors import UserError
from trainmark.system.terminal import exit_on_user_error
from trainmark.workflow.budget_clock import budget_clock


def ab(
    old: Annotated[str, typer.Argument(help="The code before the change: a git revision, or a folder.")],
    new: Annotated[
        str,
        typer.Argument(
            help="The code after the change. `.` is the working tree, with its uncommitted edits."
        ),
    ],
    file: Annotated[Path, typer.Argument(help="The config, which is used for both sides.")] = Path(
        "config.yaml"
    ),
    threshold: Threshold = "5%",
    metric: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="The metric to compare. By default, the main metric of each benchmark."
        ),
    ] = "",
    better: Better = None,
    strict: Strict = False,
    allow_missing: AllowMissing = False,
    budget: Annotated[
        str,
        typer.Option(
            metavar="DURATION",
            help="The time for all rounds, including those of `--why` and `--bisect`. Waiting for "
            "another trainmark does not count. A cell that has no verdict by then is inconclusive.",
        ),
    ] = "10m",
    output: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Keep both sides with their logs in this folder, which must be new or empty. The "
            "report is `DIR/new/reports/index.html`.",
        ),
    ] = None,
    why: Annotated[
        bool,
        typer.Option("--why", help="Say where the time goes in every cell, and not only in the slower ones."),
    ] = False,
    bisect: Annotated[
        bool, typer.Option("--bisect", help="Also find the first slow commit between the two revisions.")
    ] = False,
    json: JsonFile = None,
    junit: JunitFile = None,
) -> None:
    """Measure two versions of your code in turns, and say whether the new one is slower."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # which cleans up
    with exit_on_user_error(), result_files(json, junit, inputs=[file]) as write:
        # pandas would slow down every command.
        from trainmark.report.comparison_result import causes_markdown, result_of
        from trainmark.report.sentences import bisection_text
        from trainmark.workflow.ab.bisecting import find_first_slow_commit
        from trainmark.workflow.ab.history import GitHistory
        from trainmark.workflow.ab.profiles import Explain
        from trainmark.workflow.ab.trial import compare_revisions

        question = ask(title(old, new, "the working tree"), metric, threshold, better)
        seconds, ends = _budget_seconds(budget), GitHistory().ends(old, new) if bisect else None
        deadline = budget_clock.now() + seconds
        share, explain = seconds / 2 if bisect else seconds, Explain.ALL if why else Explain.SLOWER
        trial = compare_revisions(old, new, file, question, better, share, output, explain)
        # The worst news comes first.
        trial.results.sort(key=lambda each: (1, 2, 0).index(each.exit_status(strict, allow_missing)))
        for comparison in trial.results:
            print_comparison(comparison, allow_missing)
        for each in trial.explained:
            print(causes_markdown(each))
        result = result_of(trial.results, strict, allow_missing, trial.explained)
        if ends:
            sys.stdout.flush()
            blame = find_first_slow_commit(ends, trial, question, better, deadline)
            print(bisection_text.as_markdown(blame))
            result.extra = bisection_text.as_json(blame)
        write(result)
    raise typer.Exit(result.exit_status)


def _budget_seconds(text: str) -> float:
    try:
        return parse_seconds(text)
    except ValueError as error:
        raise UserError(f"--budget: {error}.") from None
