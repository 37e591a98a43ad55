"""`trainmark compare`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from trainmark.analysis.compare.comparison import Comparison
from trainmark.cli.result_files import JsonFile, JunitFile, result_files
from trainmark.config.shares import parse_share
from trainmark.config.tags import refuse_empty
from trainmark.messages.analysis import Untested
from trainmark.messages.errors import UserError
from trainmark.plan.stored.from_results import find_store, stored_plan
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.files import RESULTS, RUNS_CSV, runs_table
from trainmark.system.terminal import exit_on_user_error

if TYPE_CHECKING:
    from pandas import DataFrame

Threshold = Annotated[
    str, typer.Option(metavar="PERCENT", help="The smallest slowdown that counts as a regression.")
]
Better = Annotated[
    str | None,
    typer.Option(metavar="WAY", help="`higher` or `lower`: which is better, if the metric does not say."),
]
Strict = Annotated[bool, typer.Option("--strict", help="Also fail if a cell is inconclusive or missing.")]
AllowMissing = Annotated[
    bool, typer.Option("--allow-missing", help="Pass although some cells were not measured on both sides.")
]

EXIT_STATUSES = {
    0: "Every cell was tested, and no slowdown was found.",
    1: "A cell is slower or broken. With `--strict`, also if one is inconclusive or missing. This "
    "goes before 2.",
    2: "It could not tell: a cell could not be tested, no cells match, or the input is unusable.",
}


class _Side(NamedTuple):
    runs: "DataFrame"
    # The ids of a tag's stored cells that the latest config does not have.
    left_out: Sequence[str] = ()
    warnings: Sequence[Diagnostic] = ()


def compare(
    old: Annotated[
        str,
        typer.Argument(help="The earlier results: a `runs.csv`, a folder with `reports/` in it, or a tag."),
    ],
    new: Annotated[str, typer.Argument(help="The later results, given in any of the same ways.")],
    threshold: Threshold = "5%",
    metric: Annotated[str, typer.Option(metavar="NAME", help="The metric to compare.")] = "throughput",
    better: Better = None,
    strict: Strict = False,
    allow_missing: AllowMissing = False,
    across_hardware: Annotated[
        bool,
        typer.Option(
            "--across-hardware", help="Compare although the two sides ran on different processors or GPUs."
        ),
    ] = False,
    folder: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder whose `results/` holds the tags. By default, the working directory.",
        ),
    ] = None,
    json: JsonFile = None,
    junit: JunitFile = None,
) -> None:
    """Compare two sets of stored results, and say whether the new one is slower."""
    from trainmark.analysis.compare.refusals import missing
    from trainmark.analysis.compare.runs import compare_runs  # pandas would slow down every command
    from trainmark.report.comparison_result import result_of

    tables = [runs_table(Path(name)) for name in (old, new)]
    with exit_on_user_error(), result_files(json, junit, inputs=tables) as write:
        result = ask(title(old, new, "this folder"), metric, threshold, better)
        before, after = _side(old, folder), _side(new, folder)
        compare_runs(before.runs, after.runs, result, better, across_hardware=across_hardware)
        result.changes += [missing(cell, Untested.NOT_IN_LATEST_CONFIG()) for cell in before.left_out]
        result.warnings += [*before.warnings, *after.warnings]
        print_comparison(result, allow_missing)
        write(outcome := result_of([result], strict, allow_missing))
    raise typer.Exit(outcome.exit_status)


def print_comparison(result: Comparison, allow_missing: bool) -> None:
    from trainmark.report.text import comparison_markdown  # NumPy would slow down every command

    if allow_missing:
        result.drop_missing()
    print(comparison_markdown(result, most_rows=len(result.changes)))
    if any(change.can_be_dropped for change in result.untested()):
        print("To drop the cells that were not measured on both sides, add --allow-missing.")


def _side(name: str, folder: Path | None) -> _Side:
    """Read one side. A name that is a file and a tag means the file, unless `folder` is given."""
    from trainmark.analysis.analyse import analyse
    from trainmark.extract.extraction import extract
    from trainmark.extract.stored.tags import plan_of_tag
    from trainmark.store.tables.frames import read_runs

    refuse_empty(name, "the name of a side")
    table = runs_table(Path(name))
    if folder is None and (table.is_file() or not RESULTS.is_dir()):
        return _Side(read_runs(table))
    store = find_store(folder or Path())
    if table.is_file() and not any(spec.has_tag(name) for spec in store.specs()):
        return _Side(read_runs(table))
    plan, left_out, warnings = plan_of_tag(stored_plan(store), store, name)
    return _Side(analyse(extract(plan, store, with_history=False)).tables[RUNS_CSV], left_out, warnings)


def title(old: str, new: str, here: str) -> str:
    return " against ".join(here if name in (".", "./") else name for name in (new, old))


def ask(title: str, metric: str, threshold: str, better: str | None) -> Comparison:
    """Check the options, and return a comparison that is yet to be filled in."""
    if better not in (None, "higher", "lower"):
        raise UserError(f"--better is '{better}'. Give higher or lower.")
    if (share := parse_share(threshold)) is None:
        raise UserError(f"--threshold is '{threshold}'. Give a percentage below 100, such as 5%.")
    return Comparison(title, metric, share)
