"""Finds the status and the numbers of one planned run."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from trainmark.extract.logs.crashes import explain_crash, keep_speed, matched_patterns, status_of
from trainmark.extract.logs.endings import bad_ending
from trainmark.extract.logs.log_end import shortened_number
from trainmark.extract.logs.metrics import Reading, read_metrics
from trainmark.extract.logs.totals import has_ranks
from trainmark.extract.result import LayerTime, RunDetail
from trainmark.extract.runs.other_sources import add_other_sources
from trainmark.extract.runs.own_loop import check_own_loop
from trainmark.extract.runs.probes import probe_problems, read_findings
from trainmark.extract.runs.profile import read_profile
from trainmark.extract.runs.timeline import around_faults, read_timeline
from trainmark.extract.runs.training_log import TrainingLog
from trainmark.extract.runs.utilization import utilization
from trainmark.extract.runs.validity import KEPT_METRICS, check_training, software_in
from trainmark.extract.tables.fields import in_the_log
from trainmark.messages.endings import EndingNotice
from trainmark.messages.extract import (
    LogProblem,
    MetricProblem,
    RunProblem,
    TrainingProblem,
    combined,
    of_metric,
)
from trainmark.messages.launch import RunMessage
from trainmark.provenance.horovod_scripts import why_unsynchronised
from trainmark.schema import log_lines
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.log_lines import OWN_LOOP_METRICS
from trainmark.schema.metric import RUNNER_UNITS
from trainmark.schema.plan import PlannedCell
from trainmark.schema.run import Run, is_settled
from trainmark.schema.settings import ProbeSettings, TrainingSettings
from trainmark.schema.status import Status
from trainmark.store import Located, Store
from trainmark.store.log_tail import tail
from trainmark.store.text import end_of_log
from trainmark.system import datasets
from trainmark.workloads import all_metrics, workload_of

_TAIL_LINES = 20
# Of a run that was cut short, these say only when it was stopped.
_RUNNER_TOTALS = ("wall_time", "energy")


@dataclass
class ExtractedRun:
    """A run with its numbers, while extraction is still judging it."""

    detail: RunDetail
    # The value and unit of each metric.
    numbers: dict[str, tuple[float, str]] = field(default_factory=dict)
    notices: list[Diagnostic] = field(default_factory=list)
    # The secrets that its log holds.
    secrets: list[str] = field(default_factory=list)
    # Why built-in training has no FLOPs.
    uncounted: str = ""
    # For each metric of its log, the text of the column `reduce`.
    reductions: dict[str, str] = field(default_factory=dict)
    # Whether its throughput was taken for the total only because nothing says otherwise.
    total_is_assumed: bool = False
    # The losses that are not finite.
    diverged: list[str] = field(default_factory=list)
    # How often each metric of its log was printed.
    matches: dict[str, int] = field(default_factory=dict)

    @property
    def is_unfinished(self) -> bool:
        """Tell whether it has its numbers only because the config expects it to end early."""
        return any(map(EndingNotice.READ_AS_EXPECTED.matches, self.notices))

    def refuse(self, problem: Diagnostic, store: Store) -> None:
        """Make it invalid for a cause that its own log does not show."""
        self.detail.status, self.detail.diagnostic = Status.INVALID, problem
        self.detail.log_tail = _end_of(Located(store.root, Path(self.detail.log)))


def extract_run(planned: PlannedCell, repeat: int, store: Store) -> ExtractedRun:
    log = store.locate(planned.log(repeat))
    record = store.read_run(planned.id, repeat) if workload_of(planned).starts_runs else _as_record(log)
    detail = RunDetail(
        benchmark=planned.benchmark,
        cell=planned.id,
        repeat=repeat,
        status=Status.SKIPPED if planned.skip_reason else Status.PENDING,
        log=str(log),
        earlier_attempts=store.earlier_attempts(planned.id, repeat),
    )
    result = ExtractedRun(detail)
    if record is None or (planned.skip_reason and not is_settled(record, planned.spec)):
        detail.diagnostic = planned.skip_reason or _why_pending(planned)
        return result
    detail.record, detail.status = record, record.status
    detail.diagnostic = record.diagnostic
    for start, length in record.secrets:
        with suppress(OSError), Path(log).open("rb") as file:
            result.secrets.append(os.pread(file.fileno(), length, start).decode(errors="replace"))
    detail.findings = read_findings(log, record) if isinstance(planned.spec.settings, ProbeSettings) else None
    if record.status == Status.OK:
        _read_log(planned, record, log, _read_to_its_end(planned, record, log), result)
    elif is_settled(record, planned.spec) and (reading := _read_up_to_its_limit(planned, record, log)):
        detail.status, detail.diagnostic = Status.OK, None
        _read_log(planned, record, log, reading, result)
    if detail.status in planned.spec.expect and is_settled(record, planned.spec):
        detail.diagnostic = RunProblem.ENDED_AS_EXPECTED(
            cause=detail.diagnostic.cause if detail.diagnostic else ""
        )
    for name, unit in RUNNER_UNITS.items():
        is_cut_short = name in _RUNNER_TOTALS and result.is_unfinished
        if (value := getattr(record, name)) is not None and not is_cut_short:
            result.numbers[name] = value, unit
    if detail.step_profile and detail.step_profile.phases:  # the profiler's events have added to its memory
        result.numbers.pop("cpu_memory_peak", None)
    if detail.status != Status.OK:
        detail.log_tail = _end_of(log)
    return result


def _end_of(log: Located) -> str:
    return "\n".join(tail(log, _TAIL_LINES))


def _as_record(log: Located) -> Run:
    """Make a record for an existing log, of which only the time of its last change is known."""
    if not Path(log).exists():
        return Run(Status.INTERRUPTED, diagnostic=LogProblem.LOG_GONE(log=str(log)))
    changed = datetime.fromtimestamp(Path(log).stat().st_mtime, UTC).isoformat(timespec="microseconds")
    return Run(Status.OK, started=changed, ended=changed)


def _read_log(
    planned: PlannedCell, record: Run, log: Located, reading: Reading, result: ExtractedRun
) -> None:
    """Fill in the numbers of a run, or give it the status that its log calls for."""
    detail = result.detail
    result.numbers = {name: (value, reading.units[name]) for name, value in reading.values.items()}
    result.reductions, result.total_is_assumed = reading.reductions, reading.total_is_assumed
    result.notices, result.diverged = reading.notices, reading.diverged
    result.matches = {name: found.of_one_rank for name, found in reading.matches.items()}
    if matches := reading.matches.get("throughput"):
        detail.throughput_matches = matches.of_one_rank + matches.lacks_last
    if not (problems := _problems(planned, record, log, reading, result)):
        detail.step_profile = read_profile(log) if "step_time" in result.numbers else None
        _add_utilization(planned, record, result)
        return
    # A search goes by the exit statuses, and has taken this size for one that fits.
    detail.status = Status.INVALID if planned.search else status_of(problems[0])
    detail.diagnostic = combined(problems)


def _read_to_its_end(planned: PlannedCell, record: Run, log: Located) -> Reading:
    """Read a log whose exit status was 0, or is not known. A script can hide that its training crashed."""
    workload, reading = workload_of(planned), _read_metrics(planned, record, log)
    # Our clock has seen a timed loop to its end.
    if not workload.starts_runs or (workload.runs_users_program and (reading.problems or not record.timed)):
        explain_crash(log, reading, planned.spec.expect, exited_well=workload.starts_runs)
    return reading


def _read_up_to_its_limit(planned: PlannedCell, record: Run, log: Located) -> Reading | None:
    """Read the speed of a command that was still training when its `timeout` came, if its log has one."""
    is_users = workload_of(planned).runs_users_program and not record.timed
    if not (is_users and RunMessage.TIMEOUT.matches(record.diagnostic)):
        return None
    reading = _read_metrics(planned, record, log)
    keep_speed(reading, record.status)
    ending = bad_ending(log, matched_patterns(reading))
    has_speed = reading.values and not reading.problems
    return reading if has_speed and not (ending and ending.status is Status.OOM) else None


def _read_metrics(planned: PlannedCell, record: Run, log: Located) -> Reading:
    workload, workers = workload_of(planned), planned.spec.settings.workers
    ended_well = workload.starts_runs and record.status is Status.OK
    # An earlier release stored no size by which a log that was half copied is known.
    stub = shortened_number(end_of_log(log)) if ended_well and not record.log_bytes else None
    reading = read_metrics(
        log,
        in_the_log(OWN_LOOP_METRICS | planned.metrics if record.timed else all_metrics(planned)),
        workers,
        planned.require,
        planned.forbid,
        planned.format_warnings,
        is_existing_log=not workload.starts_runs,
        has_ranks=has_ranks(planned.spec, record),
        may_be_cut=bool(stub) or not ended_well,
    )
    if stub and not reading.problems and any(each.lacks_last for each in reading.matches.values()):
        return Reading(problems=[MetricProblem.NUMBER_CUT_SHORT(log=str(log), number=stub)])
    add_other_sources(reading, planned, record, log)
    reading.problems += _more_ranks_than_workers(record, workers, reading)
    return reading


def _problems(
    planned: PlannedCell, record: Run, log: Located, reading: Reading, result: ExtractedRun
) -> list[Diagnostic]:
    """Return why the run is invalid. A problem of its loop takes the place of those of its patterns."""
    spec, problems = planned.spec, reading.problems
    if any(map(LogProblem.LOG_NOT_TEXT.matches, problems)):
        return problems
    if spec.training:
        problems = _judge_training(spec.training, planned, log, result) or problems
    if result.detail.findings:
        problems = probe_problems(result.detail.findings, spec, log) or problems
    if workload_of(planned).runs_users_program:
        problems = _judge_own_loop(planned, record, log, result) or problems
        if trained_apart := why_unsynchronised(spec, record):
            problems = [trained_apart, *problems]
    if spec.settings.on_gpu:  # a step returns once it is queued, so only whole intervals are timed
        result.detail.timeline.step_times.clear()
    workers = spec.settings.workers
    if workers and (seen := reading.values.get("world_size", workers)) != workers:
        wrong_size = LogProblem.WORLD_SIZE_DIFFERS(
            seen=seen, log=str(log), setting="workers", workers=workers
        )
        return [wrong_size, *problems]
    return problems


def _add_utilization(planned: PlannedCell, record: Run, result: ExtractedRun) -> None:
    """Add TFLOP/s and MFU, unless the config reads them with patterns of its own."""
    found = utilization(planned, result.numbers, record.hardware.get("gpu", ""), result.uncounted)
    printed = planned.metrics.keys() & result.numbers.keys()
    own = {name for name in printed if not planned.metrics[name].of_format}
    result.numbers |= {name: each for name, each in found.numbers.items() if name not in own}
    result.numbers = {name: each for name, each in result.numbers.items() if name not in found.impossible}
    result.notices += [] if "mfu" in own and not found.impossible else found.notices


def _judge_own_loop(
    planned: PlannedCell, record: Run, log: Located, result: ExtractedRun
) -> list[Diagnostic]:
    """Return the problems of a command's timed loop, and add its timeline."""
    lines = TrainingLog(log, own_loop=True) if record.timed else None
    problems, notices = check_own_loop(lines, planned.spec, record)
    result.notices += notices
    if lines:
        result.detail.timeline = read_timeline(lines)
    return problems


def _more_ranks_than_workers(record: Run, workers: int, reading: Reading) -> list[Diagnostic]:
    """Refuse a throughput if the command started ranks of which the config knows nothing."""
    ranks = record.loaded.ranks if record.loaded else 0
    if ranks <= workers or not (reading.total_is_assumed or reading.total_is_multiplied):
        return []
    return [of_metric("throughput", MetricProblem.MORE_RANKS_THAN_WORKERS(ranks=ranks, workers=workers))]


def _judge_training(
    settings: TrainingSettings, planned: PlannedCell, log: Located, result: ExtractedRun
) -> list[Diagnostic]:
    """Return the problems of built-in training, and add what its log tells beyond the metrics."""
    detail = result.detail
    lines = TrainingLog(log)
    problems, notices = check_training(lines, planned.spec)
    result.notices += notices
    if problems:
        result.numbers = {name: each for name, each in result.numbers.items() if KEPT_METRICS.fullmatch(name)}
        return problems
    if detail.record:  # what only the worker knows
        if (transport := software_in(lines).get("transport", "none")) != "none":
            detail.record.software["transport"] = transport
        detail.record.tuning |= {each["switch"]: each["effect"] for each in lines[log_lines.TUNED]}
    result.uncounted = "; ".join(each["reason"] for each in lines[log_lines.UNCOUNTED])
    detail.timeline = read_timeline(lines)
    result.numbers |= {name: (value, "samples/s") for name, value in around_faults(detail.timeline).items()}
    detail.layers = [LayerTime(**each) for each in lines[log_lines.LAYER]]
    if settings.profile == "trace":
        traces = Path(log).with_name("trace").rglob("*.*")
        detail.traces = sorted(path.relative_to(log.root) for path in traces if path.is_file())
    if settings.target and "time_to_target" not in result.numbers:
        goals = " and ".join(f"{name} {goal:g}" for name, goal in settings.target.items())
        return [TrainingProblem.TARGET_NOT_REACHED(goals=goals)]
    return []


def _why_pending(planned: PlannedCell) -> Diagnostic:
    dataset = workload_of(planned).dataset_to_fetch
    if planned.awaited_build and not planned.awaited_build.exists():
        return RunProblem.HOROVOD_NOT_BUILT_YET(build=str(planned.awaited_build))
    if dataset and (note := datasets.failure_note(dataset)).is_file():
        return RunProblem.DOWNLOAD_FAILED_EARLIER(note=note.read_text())
    return RunProblem.NOT_RUN_YET()
