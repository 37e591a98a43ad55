"""`trainmark compare`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from trainmark.report.text import comparison_markdown
from trainmark.schema.comparison import Comparison
from trainmark.schema.errors import UserError
from trainmark.schema.files import runs_table
from trainmark.system.terminal import exit_on_user_error


def compare(
    old: Annotated[Path, typer.Argument(help="A runs.csv, or a folder with reports/ in it.")],
    new: Path,
    threshold: Annotated[str, typer.Option(help="The change that matters.")] = "5%",
    metric: str = "throughput",
    better: Annotated[str | None, typer.Option(help="higher or lower, if the metric does not say.")] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Inconclusive and missing cells fail too.")
    ] = False,
) -> None:
    """Compare two sets of results. Exits with 1 on a regression, and with 2 if they cannot be compared."""
    with exit_on_user_error():
        text, passes = compare_folders(old, new, metric, threshold, better, strict)
    print(text)
    raise typer.Exit(int(not passes))


def compare_folders(
    old: Path, new: Path, metric: str, threshold: str, better: str | None, strict: bool
) -> tuple[str, bool]:
    """The comparison as Markdown, and whether it passes."""
    # pandas would slow down every command.
    from trainmark.analysis.compare import compare_runs
    from trainmark.store.tables import read_runs

    if better not in (None, "higher", "lower"):
        raise UserError(f"--better is '{better}'. Give higher or lower.")
    result = Comparison(title=f"{new} against {old}", metric=metric, threshold=_share(threshold))
    compare_runs(read_runs(runs_table(old)), read_runs(runs_table(new)), result, better)
    failing = ("broken", "slower", *(("inconclusive", "missing") if strict else ()))
    return comparison_markdown(result, most_rows=len(result.changes)), not result.count(*failing)


def _share(text: str) -> float:
    """5%, 5 and 0.05 are the same. A bare number from 0.5 to 1 could be either."""
    match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(%?)\s*", text)
    if not match or float(match[1]) >= 100 or (not match[2] and 0.5 <= float(match[1]) <= 1):
        raise UserError(f"--threshold is '{text}'. Give a percentage below 100, such as 5%.")
    return float(match[1]) / 100 if match[2] or float(match[1]) > 1 else float(match[1])
