"""`trainmark extract`: what patterns find in one log, and in which lines."""

import re
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from trainmark.extract.metrics import read_metrics
from trainmark.plan.choices import one_of
from trainmark.plan.metric_keys import MetricKeys
from trainmark.schema.errors import UserError
from trainmark.schema.formats import format_names, load_format
from trainmark.schema.metric import Metric
from trainmark.system.terminal import exit_on_user_error

_SHOWN_LINE = 160


def extract(
    log: Annotated[Path, typer.Argument(help="Plain or gzipped.")],
    format: Annotated[
        str | None, typer.Option(help="Detected, if neither this nor a pattern is given.")
    ] = None,
    pattern: Annotated[
        list[str] | None, typer.Option(metavar="[NAME=]REGEX", help="A metric of your own.")
    ] = None,
    reduce: Annotated[str, typer.Option(help="For your own patterns, as are the next three.")] = "average",
    skip: int = 0,
    across_ranks: str | None = None,
    rank_prefix: bool | None = None,
    lines: Annotated[int, typer.Option(min=0, help="Matched lines to show for each metric.")] = 3,
) -> None:
    """Show each metric of a log, with the lines that it matched."""
    options = {"reduce": reduce, "skip": skip, "across_ranks": across_ranks, "rank_prefix": rank_prefix}
    with exit_on_user_error():
        text, is_complete = explain_log(log, format, pattern or [], dict(options), lines)
    print(text)
    raise typer.Exit(int(not is_complete))


def explain_log(
    log: Path, format_name: str | None, patterns: list[str], options: dict[str, object], lines: int
) -> tuple[str, bool]:
    """The explanation, and whether all that is required was found."""
    if not log.is_file():
        raise UserError(f"{log} is no file. Paths start at {Path.cwd()}.")
    metrics, require, shown = {}, [], []
    if format_name or not patterns:
        name = _named_format(format_name) if format_name else detect_format(log)
        metrics, require = dict(load_format(name).metrics), load_format(name).require
        shown.append(f"format: {name}")
    metrics |= dict(_own_metric(number, text, options) for number, text in enumerate(patterns, start=1))
    reading = read_metrics(log, metrics, 1, require, tolerate_not_finite=not patterns, lines_to_keep=lines)
    for name, value in reading.values.items():
        found, metric = reading.matches[name], metrics[name]
        matches = f"{found.of_all_ranks} {'match' if found.of_all_ranks == 1 else 'matches'}"
        shown.append(f"{name}: {value:.10g} {metric.unit}".rstrip() + f"  ({metric.reduce} of {matches})")
        for line in found.kept_lines:
            rank = "" if line.rank is None else f", rank {line.rank}"
            shown.append(f"    line {line.number}{rank}: {line.text.strip()[:_SHOWN_LINE]}")
    shown += [f"Notice: {text}" for text in reading.notices] + [
        f"Problem: {text}" for text in reading.problems
    ]
    return "\n".join(shown), not reading.problems


def detect_format(log: Path) -> str:
    signs = {
        name: Metric(pattern=load_format(name).detect, reduce="count", optional=True)
        for name in format_names()
    }
    reading = read_metrics(log, signs, workers=1)
    if not reading.matches:
        raise UserError(reading.problems[0])
    # An MLPerf log holds the lines of the framework that ran it, too.
    found = ["mlperf"] if "mlperf" in reading.values else list(reading.values)
    if len(found) != 1:
        raise UserError(
            f"{log} looks like {' and '.join(found) or 'none of the formats'}. Give --pattern NAME=REGEX, or "
            f"--format with one of: {', '.join(found or format_names())}."
        )
    return found[0]


def _named_format(name: str) -> str:
    try:
        return one_of(format_names())(name)
    except ValueError as error:
        raise UserError(f"--format: {error}") from None


def _own_metric(number: int, text: str, options: dict[str, object]) -> tuple[str, Metric]:
    """`loss=(\\S+)` is a pattern, and `loss=loss: (\\S+)` one with a name."""
    named = re.fullmatch(r"([A-Za-z_]\w*)=([A-Za-z^].*)", text)
    name, pattern = named.groups() if named else (f"pattern{number}", text)
    try:
        return name, MetricKeys.model_validate({"pattern": pattern, **options}).metric()
    except ValidationError as refusal:
        error = refusal.errors()[0]
        raise UserError(f"{error['loc'][0]}: {error.get('ctx', {}).get('error', error['msg'])}") from None
