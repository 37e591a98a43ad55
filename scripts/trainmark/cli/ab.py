"""`trainmark ab`."""

import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from trainmark.analysis.compare.comparison import Comparison, Difference
from trainmark.cli.compare import AllowMissing, Better, Strict, Threshold, ask, conclude, title
from trainmark.config.values import parse_seconds
from trainmark.messages.errors import UserError
from trainmark.system.terminal import exit_on_user_error


def ab(
    old: Annotated[str, typer.Argument(help="A git revision, or a folder.")],
    new: Annotated[str, typer.Argument(help="The same; . is the working tree as it is.")],
    file: Annotated[Path, typer.Argument(help="The config, for both sides.")] = Path("config.yaml"),
    threshold: Threshold = "5%",
    metric: Annotated[str, typer.Option(help="By default, the main metric of each benchmark.")] = "",
    better: Better = None,
    strict: Strict = False,
    allow_missing: AllowMissing = False,
    budget: Annotated[str, typer.Option(help="The time for all rounds: seconds, or 90s, 10m, 2h.")] = "10m",
    output: Annotated[
        Path | None, typer.Option(help="A new or empty folder that keeps both sides, with their logs.")
    ] = None,
) -> None:
    """Measure two states of your code against each other. Exit statuses are those of compare."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # which cleans up
    with exit_on_user_error():
        question = ask(title(old, new, "the working tree"), metric, threshold, better)
        results = _measure(old, new, file, question, better, _budget_seconds(budget), output)
    # The worst news comes first, and gives the status.
    results.sort(key=lambda each: (1, 2, 0).index(each.exit_status(strict, allow_missing)))
    for result in results:
        with suppress(typer.Exit):
            conclude(result, strict, allow_missing)
    raise typer.Exit(results[0].exit_status(strict, allow_missing))


def _measure(
    old: str,
    new: str,
    file: Path,
    question: Comparison,
    better: str | None,
    budget: float,
    output: Path | None,
) -> list[Comparison]:
    # pandas would slow down every command.
    from trainmark.workflow.ab.pairs import Pairing
    from trainmark.workflow.ab.sides import plan_both
    from trainmark.workflow.ab.trial import compare_sides
    from trainmark.workflow.ab.workspace import checked_out

    with checked_out(old, new, output) as checkouts:
        results = compare_sides(Pairing(*plan_both(*checkouts, file), file), question, better, budget)
    if checkouts[0].commit != checkouts[1].commit:
        commits = ({checkout.commit or checkout.name} for checkout in checkouts)
        difference = Difference("commit", *commits)
        for result in results:
            result.differences.insert(0, difference)
    return results


def _budget_seconds(text: str) -> float:
    try:
        return parse_seconds(text)
    except ValueError as error:
        raise UserError(f"--budget: {error}.") from None
