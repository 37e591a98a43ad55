"""What `trainmark time` prints, and what it writes as JSON."""

import math
from collections import defaultdict
from collections.abc import Iterator

from trainmark.analysis.compare.comparison import ExitStatus, Verdict
from trainmark.analysis.compare.speed import RATE_UNITS, work_per_step
from trainmark.analysis.stats.estimate import Estimate
from trainmark.analysis.timing import CommandSpeed, Timing
from trainmark.messages.advice import RERUN_FIELD
from trainmark.messages.analysis import CellWarning
from trainmark.messages.errors import counted
from trainmark.messages.extract import RunNotice
from trainmark.messages.grouping import kind_of, size_of
from trainmark.report.result_formats import Cause, CellResult, Result
from trainmark.report.sentences import figures, why, wording
from trainmark.report.terminal.table import table_text

_LONGEST_COMMAND = 60
_LOG_LINES = 10
_NOTABLE_SHARE = 0.005
# The closing lines tell what is not known yet.
_ABOUT_REPEATS = (
    CellWarning.FEW_REPEATS, CellWarning.FEW_REPEATS_AT_MAX,
    CellWarning.WIDE_INTERVAL, CellWarning.WIDE_INTERVAL_AT_MAX,
)  # fmt: skip
_ABOUT_TURNS = (CellWarning.TOOK_NO_TURNS, CellWarning.MISSED_SOME_TURNS)


def summary(timing: Timing, why_it_ended: str) -> str:
    """Return the table, all that qualifies it, and last the answer.

    `why_it_ended` begins the sentence about what is not known yet.
    """
    notes = [f"* {text}" for text in (*_notes(timing), *_warnings(timing))]
    problems = [_problem(each, timing) for each in timing.commands if each.problem]
    closing = [*_shortfall(timing, why_it_ended), *_answers(timing)]
    blocks = [table(timing), "\n".join(notes), *problems, *_explanations(timing), "\n".join(closing)]
    return "\n\n".join(filter(None, blocks))


def table(timing: Timing) -> str:
    rows = [
        [each.letter, _shortened(each.command), _rate(each), str(each.runs or "")] for each in timing.commands
    ]
    header = ["", "command", "rate", "runs"]
    if timing.compared:
        header.append("ratio")
        for row, each in zip(rows, timing.commands, strict=True):
            row.append(_ratio(each.ratio) if each.ratio else "")
    return table_text(rows, header, left_columns=2)


def in_one_line(timing: Timing) -> str:
    return "; ".join(
        f"{each.letter} {_ratio(each.ratio) if each.ratio else _rate(each)}" for each in timing.commands
    )


def as_result(timing: Timing) -> Result:
    cells = [_cell_result(each, timing) for each in timing.commands]
    return Result(timing.verdict, timing.exit_status, cells)


def _cell_result(command: CommandSpeed, timing: Timing) -> CellResult:
    reason = command.problem or command.dispute or timing.doubt
    result = CellResult(command.command, command.verdict, exit_status=command.exit_status)
    result.reason = str(reason) if reason else next(_shortfall(timing, "The rounds ended", command), None)
    if command.value:
        result.metric, result.unit = command.metric, RATE_UNITS[command.metric]
        result.value, result.ci_low, result.ci_high = command.value
        result.samples_per_step = work_per_step(command.cell, "samples_per_step")
        result.tokens_per_step = work_per_step(command.cell, "tokens_per_step")
    if explanation := timing.explain(command):
        result.why = [Cause(c.kind, c.name, c.ms, c.ci_low, c.ci_high) for c in explanation.causes]
    if command.ratio:
        result.ratio, result.ratio_low, result.ratio_high = command.ratio
    elif command is timing.reference and timing.compared:
        result.ratio = 1.0
    return result


def _explanations(timing: Timing) -> Iterator[str]:
    reference = timing.reference.letter if timing.reference and timing.compared else ""
    for command in timing.subjects:
        if explanation := timing.explain(command):
            yield why.as_text(explanation, command.letter, reference)


def _answers(timing: Timing) -> Iterator[str]:
    if not (reference := timing.reference):
        return
    if not timing.compared:
        yield f"{reference.letter} trains at {_rate(reference)}"
    for each in timing.compared:
        if not each.ratio:
            yield f"{each.letter} has no ratio, since it never ran to its end beside {reference.letter}"
            continue
        value, interval = _ratio_parts(each.ratio)
        sentence = f"{each.letter} is {value} as fast as {reference.letter} {interval or '(from one round)'}"
        if each.dispute:
            samples = each.dispute.fields["samples"]
            yield f"In tokens with their padding, {sentence}. In samples, it is {samples:.2f}x as fast"
        elif timing.doubt:
            yield f"Without the time between epochs, {sentence}"
        elif each.verdict is Verdict.SAME:
            yield f"No difference to be seen: {sentence}"
        else:
            yield f"Too few rounds to tell: {sentence}" if each.verdict is Verdict.INCONCLUSIVE else sentence


def _shortfall(timing: Timing, why_it_ended: str, only: CommandSpeed | None = None) -> Iterator[str]:
    if letters := [each.letter for each in timing.unknown if only in (None, each)]:
        what = f"the {'ratio' if timing.compared else 'rate'} of {', '.join(letters)}"
        yield f"{why_it_ended} before {what} was known to ±{100 * timing.within:g}%."


def _notes(timing: Timing) -> Iterator[str]:
    if timing.reference and timing.compared and timing.reference is not timing.commands[0]:
        yield f"Ratios are over {timing.reference.letter}, the first command that has a rate."
    pausing = [each for each in timing.commands if each.share_between_epochs >= _NOTABLE_SHARE]
    if pausing:
        shares = ", ".join(f"{each.share_between_epochs:.0%} of {each.letter}" for each in pausing)
        yield f"Rates include the time between epochs, which is {shares}."
    if timing.doubt:
        yield str(timing.doubt)


def _warnings(timing: Timing) -> Iterator[str]:
    """Yield the report's warnings about the commands that have a rate, without advice that needs a config."""
    left_out = _ABOUT_REPEATS if timing.compared else _ABOUT_REPEATS + _ABOUT_TURNS
    by_kind = defaultdict(list)
    for command in timing.commands:
        for warning in command.cell.warnings if command.value else ():
            if not any(each.matches(warning) for each in (*left_out, RunNotice.TIME_BETWEEN_EPOCHS)):
                by_kind[kind_of(warning)].append((command.letter, warning))
    for found in by_kind.values():
        gravest = max((warning for _, warning in found), key=size_of)
        letters = ", ".join(dict.fromkeys(letter for letter, _ in found))
        text = f"{gravest.cause.removesuffix('.')}." if RERUN_FIELD in gravest.fields else gravest
        yield f"{letters}: {text}"


def _problem(command: CommandSpeed, timing: Timing) -> str:
    """Say why a command has no figure, with the end of its log."""
    if command.value and timing.reference:
        return f"{command.letter} cannot be compared with {timing.reference.letter}: {command.problem}"
    what = "failed" if command.exit_status is ExitStatus.FAILED else "could not be timed"
    when = f" after {counted(good, 'good run')}" if (good := command.cell.ok_repeats) else ""
    lines = [f"{command.letter} {what}{when}: {command.problem}"]
    if command.bad_run and (log_lines := wording.end_of_log(command.bad_run, _LOG_LINES)):
        lines += ["  The end of its log:", *log_lines]
    return "\n".join(lines)


def _rate(command: CommandSpeed) -> str:
    if command.value:
        return f"{figures.with_interval(command.value)} {RATE_UNITS[command.metric]}"
    return "failed" if command.exit_status is ExitStatus.FAILED else "not timed"


def _ratio(ratio: Estimate) -> str:
    return " ".join(_ratio_parts(ratio)).strip()


def _ratio_parts(ratio: Estimate) -> tuple[str, str]:
    """Write a ratio, and its interval with the ends rounded outwards."""
    value, low, high = ratio
    decimals = max(2, 1 - math.floor(math.log10(value)))
    if low is None or high is None:
        return f"{value:.{decimals}f}x", ""
    decimals += high - low < 2 * 10**-decimals
    scale = 10**decimals
    low, high = math.floor(round(low * scale, 6)) / scale, math.ceil(round(min(high, 1e9) * scale, 6)) / scale
    return f"{value:.{decimals}f}x", f"({low:.{decimals}f} to {high:.{decimals}f})"


def _shortened(command: str) -> str:
    """Put a command on one line. Of a long one it keeps more of the end, where commands tend to differ."""
    text, start = " ".join(command.split()), _LONGEST_COMMAND // 4
    return text if len(text) <= _LONGEST_COMMAND else f"{text[:start]}…{text[start + 1 - _LONGEST_COMMAND :]}"
