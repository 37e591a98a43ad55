"""`trainmark extract`: what patterns and fields find in one log, and in which lines."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from trainmark.cli.extract_ending import judge_log
from trainmark.cli.extract_fields import fields_beside_a_format, fields_in_place_of_a_format, value_of
from trainmark.config.metrics.formats import Format, format_names, load_format
from trainmark.config.metrics.keys import MetricKeys, check_regex
from trainmark.config.metrics.own_format import find_format, format_of
from trainmark.extract.logs.crashes import explain_crash
from trainmark.extract.logs.metrics import Reading, read_metrics
from trainmark.extract.tables.fields import add_fields
from trainmark.messages.errors import UserError
from trainmark.messages.extract import LogProblem
from trainmark.schema.metric import Metric
from trainmark.system.terminal import exit_on_user_error

_NAMED = re.compile(r"([A-Za-z_]\w*)=(.+)", re.DOTALL)

EXIT_STATUSES = {
    0: "The log was read.",
    1: "A metric is missing or cannot be trusted, or the log ends badly.",
    2: "The file or the options are unusable.",
}


def extract(
    log: Annotated[
        Path, typer.Argument(help="A log, a CSV or JSON file, or TensorBoard's events or their folder.")
    ],
    format: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A known format, or the path of your own `.toml` file. Without a format, pattern or "
            "field, the format is detected.",
        ),
    ] = None,
    pattern: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]REGEX",
            help="Read a metric with this regular expression. If that itself starts with a word and "
            "`=`, give it a name, as in `loss=loss=(\\S+)`.",
        ),
    ] = None,
    field: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]FIELD",
            help="Read a metric from a CSV column, a dotted JSON key or a TensorBoard tag.",
        ),
    ] = None,
    where: Annotated[
        str | None,
        typer.Option(metavar="FIELD=VALUE", help="Read a field only in the records with this value."),
    ] = None,
    reduce: Annotated[
        str | None,
        typer.Option(
            help="For your patterns and fields: how the matches become one number, such as `average` "
            "or `last`. The default depends on the kind of metric."
        ),
    ] = None,
    skip: Annotated[
        int | None, typer.Option(help="For your patterns and fields: the matches to leave out at the start.")
    ] = None,
    unit: Annotated[str | None, typer.Option(help="For your patterns and fields: their unit.")] = None,
    across_ranks: Annotated[
        str | None,
        typer.Option(
            help="For your patterns and fields: how ranks are combined. Give `first`, `sum`, `mean`, "
            "`max` or `pool`."
        ),
    ] = None,
    per_worker: Annotated[
        bool | None,
        typer.Option(
            help="For your patterns and fields: whether the number is one worker's, and not the total."
        ),
    ] = None,
    rank_prefix: Annotated[
        bool | None,
        typer.Option(
            help="Whether a number at the start of a line, as in `2: `, is a rank. By default the "
            "log decides."
        ),
    ] = None,
    run: Annotated[
        str | None,
        typer.Option(help="Which of several runs in the log to read: its number, `last` or `all`."),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(min=1, help="The number of workers, which turns a rate per device into the total."),
    ] = None,
    expect: Annotated[
        list[str] | None,
        typer.Option(metavar="STATUS", help="Read the log although it ends as `failed`, `oom` or `timeout`."),
    ] = None,
    lines: Annotated[int, typer.Option(min=0, help="How many matched lines to show for each metric.")] = 3,
) -> None:
    """Read the metrics of one log, and show the lines that they came from."""
    keys = {"reduce": reduce, "skip": skip, "unit": unit, "across_ranks": across_ranks}
    keys |= {"per_worker": per_worker, "rank_prefix": rank_prefix, "run": run, "where": where}
    options: dict[str, object] = {key: value for key, value in keys.items() if value is not None}
    with exit_on_user_error():
        text, is_complete = explain_log(
            log, format, pattern or [], options, lines, workers or 0, expect, field or []
        )
    print(text)
    raise typer.Exit(int(not is_complete))


def explain_log(
    log: Path,
    format_name: str | None,
    patterns: list[str],
    options: dict[str, object],
    lines: int,
    workers: int = 0,
    expect: list[str] | None = None,
    fields: Sequence[str] = (),
) -> tuple[str, bool]:
    """Return the text to print, and whether all that is required was found."""
    if not (log.is_file() or (log.is_dir() and not (patterns or format_name))):
        raise UserError(f"{log} is no file. Paths start at {Path.cwd()}.")
    known, shown, notices = Format("", {}), [], []
    of_whole_log: dict[str, object] = {key: options[key] for key in options.keys() & {"rank_prefix", "run"}}
    checked = _own_metric("", {"pattern": "(.)", **of_whole_log})
    has_own = bool(patterns or fields)
    if not has_own and (idle := sorted(options.keys() - of_whole_log.keys())):
        raise UserError(
            f"--{idle[0].replace('_', '-')} applies to --pattern and --field only. Give one, or change the "
            "format's metric in a config."
        )
    if (given := format_name and _named_format(format_name)) or not has_own:
        try:
            name = given or detect_format(log)
        except UserError as error:
            return fields_in_place_of_a_format(log, checked.run, error), True
        known = format_of(name)
        shown.append(f"format: {name}")
    metrics = {
        name: each.changed(**{key: getattr(checked, key) for key in of_whole_log})
        for name, each in known.metrics.items()
    }
    if options.get("per_worker") and not workers:
        raise UserError("--per-worker multiplies by the workers. Add: --workers N")
    for number, text in enumerate(patterns, start=1):
        name, regex, notice = _split_name(text, log)
        metrics[name or f"pattern{number}"] = _own_metric(name, {"pattern": regex, **options})
        notices += [notice] if notice else []
    metrics |= dict(_field_metric(text, options) for text in fields)
    read = partial(read_metrics, workers=workers, is_existing_log=True, lines_to_keep=lines)
    of_patterns = {name: each for name, each in metrics.items() if not each.field}
    reading = read(log, of_patterns, require=known.require, forbid=known.forbid, warnings=known.warnings)
    add_fields(reading, log, metrics, read)
    shown += judge_log(log, reading, expect or [])
    if workers and (seen := reading.values.get("world_size", workers)) != workers:
        reading.problems.append(
            LogProblem.WORLD_SIZE_DIFFERS(seen=seen, log=str(log), setting="--workers", workers=workers)
        )
    shown += _values_with_their_lines(reading)
    shown += [f"Notice: {text}" for text in [*notices, *reading.notices]]
    shown += [f"Problem: {text}" for text in reading.problems]
    lacking = [name for name in metrics if name not in (*known.metrics, *reading.values)]
    shown += [] if format_name or has_own else fields_beside_a_format(log, checked.run)
    return "\n".join(shown), not (reading.problems or lacking)


def _values_with_their_lines(reading: Reading) -> Iterator[str]:
    for name in reading.values:
        yield f"{name}: {value_of(name, reading)}"
        for line in reading.matches[name].kept_lines:
            rank = "" if line.rank is None else f", rank {line.rank}"
            yield f"    line {line.number}{rank}: {line.shown}"


def detect_format(log: Path) -> str:
    reading = _count({name: load_format(name).detect for name in format_names()}, log)
    highest = max((load_format(name).precedence for name in reading.values), default=0)
    found = [name for name in reading.values if load_format(name).precedence == highest]
    if len(found) != 1:
        crash = f" {problem.cause}." if (problem := explain_crash(log, reading)) else ""
        raise UserError(
            f"{log} looks like {' and '.join(found) or 'none of the formats'}.{crash} Give --pattern "
            f"NAME=REGEX, or --format with one of: {', '.join(found or format_names())}."
        )
    return found[0]


def _count(patterns: dict[str, str], log: Path) -> Reading:
    metrics = {
        name: Metric(pattern, "count", optional=True, across_ranks="pool", of_format=True)
        for name, pattern in patterns.items()
    }
    if not (reading := read_metrics(log, metrics, workers=1)).matches:
        raise UserError(str(reading.problems[0]))
    return reading


def _named_format(name: str) -> str:
    try:
        return find_format(name)
    except ValueError as error:
        raise UserError(f"--format: {error}") from None


def _split_name(text: str, log: Path) -> tuple[str, str, str]:
    """Split NAME=REGEX into the name, the regex, and a notice if it could be read in two ways."""
    if not (named := _NAMED.fullmatch(text)):
        return "", text, ""
    name, regex = named.groups()
    if re.match(r"[A-Za-z^]", regex):
        return name, regex, ""
    with suppress(ValueError):
        if _count({"whole": check_regex(text)}, log).values:
            return (
                "",
                text,
                f"The log has '{name}=', so that was read as part of the regex. To name it: '{name}={text}'",
            )
    if re.search(r"[A-Za-z]", re.sub(r"\\.|\[.*?\]", "", regex)):
        return name, regex, ""
    return (
        name,
        regex,
        f"'{name}' was read as a name. For a regex that starts with it, write: '{name}={text}'",
    )


def _field_metric(text: str, options: dict[str, object]) -> tuple[str, Metric]:
    name, field = named.groups() if (named := _NAMED.fullmatch(text)) else (text, text)
    return name, _own_metric(name, {"field": field, **options})


def _own_metric(name: str, keys: Mapping[str, object]) -> Metric:
    try:
        return MetricKeys.model_validate(keys).metric(name)
    except ValidationError as refusal:
        error = refusal.errors()[0]
        why = error.get("ctx", {}).get("error", error["msg"])
        raise UserError(": ".join(map(str, [*error["loc"][:1], why]))) from None
