"""Judges a user's loop from the lines that its runner has added to the log."""

from collections.abc import Iterator

from trainmark.extract.runs.training_log import TrainingLog
from trainmark.extract.runs.validity import pacing_notices
from trainmark.messages.extract import RunNotice
from trainmark.messages.loop import LoopProblem
from trainmark.schema import log_lines
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.run import Run
from trainmark.schema.settings import SECONDS
from trainmark.schema.spec import Spec
from trainmark.train.pacing.timed import EMPTY_STEP_SECONDS, SUSPECT_STEP_SECONDS

# If this share of the steps is empty, the others' time has to come to this much for each step.
_EMPTY_SHARE, _LEAST_MS_AMONG_EMPTY = 0.9, 0.1
# Suspect steps are not the training if the program works this many times as long, and this long, elsewhere.
_OUTSIDE_FACTOR, _OUTSIDE_SECONDS = 10, 0.5
_NOTABLE_SHARE = 0.05
_NEARLY = 1 - 1e-5  # the log rounds


def check_own_loop(
    log: TrainingLog | None, spec: Spec, run: Run
) -> tuple[list[Diagnostic], list[Diagnostic]]:
    """Return the problems and notices of a command. Its log is None unless it has called the clock."""
    if problem := run.loop_problem or (_problem(log, run) if log else _never_timed(spec, run)):
        return [problem], []
    if not log:
        return [], []
    notices, settings = pacing_notices(log), spec.timed_settings
    wanted, unit = (settings.steps, "steps") if settings.steps else (settings.seconds or SECONDS, "seconds")
    if log[log_lines.TIMED][-1][unit] < wanted * _NEARLY:
        notices.append(RunNotice.LOOP_ENDED_EARLY(wanted=wanted, unit=unit))
    return [], [*notices, *_about_epochs(log, may_cover_more=not settings.steps)]


def _about_epochs(log: TrainingLog, may_cover_more: bool) -> Iterator[Diagnostic]:
    """Yield what the rates leave out: much time between epochs, or time of which nothing is known."""
    step_ms = log[log_lines.STEP_TIME][-1]["ms"]
    for between in log[log_lines.BETWEEN_EPOCHS]:
        if (share := between["ms"] / (between["ms"] + step_ms)) > _NOTABLE_SHARE:
            yield RunNotice.TIME_BETWEEN_EPOCHS(share=share)
    for covered in log[log_lines.COVERED] if may_cover_more else ():
        if not covered["epoch_ends"] and (epoch := covered.get("epoch", 0)) > covered["last"]:
            yield RunNotice.NO_EPOCH_END(seconds=epoch * step_ms / 1000)


def _never_timed(spec: Spec, run: Run) -> Diagnostic | None:
    settings = spec.settings
    if settings.timed:
        has_framework = run.loaded and run.loaded.framework_processes
        return LoopProblem.NO_STEP_SEEN() if has_framework else LoopProblem.NO_FRAMEWORK_SEEN()
    values = {"seconds": settings.seconds, "steps": settings.steps, "warmup": settings.warmup != "auto"}
    # The timing of the defaults is meant for whichever cells have a use for it.
    given = [name for name, value in values.items() if value and name not in spec.inherited_timing]
    return LoopProblem.TIMED_NEVER_CALLED(setting=given[0]) if given else None


def _problem(log: TrainingLog, run: Run) -> Diagnostic | None:
    if not log[log_lines.TIMED]:
        return LoopProblem.ENDED_IN_WARM_UP(steps=sum(each["steps"] for each in log[log_lines.WARM_UP]))
    timed = log[log_lines.TIMED][-1]
    if timed.get("samples", 1) <= 0:
        return LoopProblem.NO_SAMPLES_COUNTED()
    step_ms = log[log_lines.STEP_TIME][-1]["ms"] - sum(each["ms"] for each in log[log_lines.INPUT_TIME])
    is_mostly_empty = any(
        each["count"] > _EMPTY_SHARE * timed["steps"] for each in log[log_lines.EMPTY_STEPS]
    )
    if step_ms < (_LEAST_MS_AMONG_EMPTY if is_mostly_empty else 1000 * EMPTY_STEP_SECONDS):
        return LoopProblem.EMPTY_STEPS()
    if run.step_shapes or step_ms > 1000 * SUSPECT_STEP_SECONDS:  # a hook has seen the updates themselves
        return None
    inside = timed["steps"] * step_ms / 1000
    outside = sum(each["ms"] for each in log[log_lines.BETWEEN_EPOCHS]) * timed["steps"] / 1000
    outside += sum(each["seconds"] for each in log[log_lines.AFTERWARDS])
    is_read_ahead = outside > max(_OUTSIDE_SECONDS, _OUTSIDE_FACTOR * inside)
    return LoopProblem.READ_AHEAD(inside=inside, outside=outside) if is_read_ahead else None
