"""The status and numbers of each planned run."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from trainmark import store
from trainmark.extract.course import around_faults, read_course
from trainmark.extract.layers import read_layers
from trainmark.extract.metrics import read_metrics
from trainmark.extract.validity import KEPT_METRICS, check_training
from trainmark.schema.formats import all_metrics
from trainmark.schema.handover import Entry, RunDetail
from trainmark.schema.metric import RUNNER_UNITS
from trainmark.schema.run import Run, is_settled
from trainmark.store.log_tail import tail
from trainmark.system import datasets

_TAIL_LINES = 20


@dataclass
class Extracted:
    detail: RunDetail
    # The value and unit of each metric.
    numbers: dict[str, tuple[float, str]] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)


def extract_run(entry: Entry, repeat: int) -> Extracted:
    record = _as_record(entry.log(repeat)) if entry.files else store.read_run(entry.cell, repeat)
    detail = RunDetail(
        benchmark=entry.benchmark,
        cell=entry.cell,
        repeat=repeat,
        status="skipped" if entry.skip_reason else "pending",
        earlier_attempts=store.earlier_attempts(entry.cell, repeat),
    )
    result = Extracted(detail)
    if record is None or (entry.skip_reason and not is_settled(record, entry.spec)):
        detail.reason = entry.skip_reason or _why_pending(entry)
        return result
    detail.record, detail.status, detail.reason = record, record.status, record.reason
    if record.status == "ok":
        _read_log(entry, result)
    elif is_settled(record, entry.spec):
        detail.reason = f"as expected: {record.reason.split('. ')[0]}"
    for name, unit in RUNNER_UNITS.items():
        if (value := getattr(record, name)) is not None:
            result.numbers[name] = value, unit
    if detail.status != "ok":
        detail.log_tail = "\n".join(tail(entry.log(repeat), _TAIL_LINES))
    return result


def _as_record(log: Path) -> Run:
    """Of an existing log, only the time of its last change is known."""
    if not log.exists():
        return Run("interrupted", f"{log} is gone. Run the workflow again")
    changed = datetime.fromtimestamp(log.stat().st_mtime, UTC).isoformat(timespec="microseconds")
    return Run("ok", started=changed, ended=changed)


def _read_log(entry: Entry, result: Extracted) -> None:
    log, workers = entry.log(result.detail.repeat), entry.spec.settings.get("workers")
    metrics = all_metrics(entry)
    reading = read_metrics(log, metrics, workers or 1, entry.require, entry.forbid, bool(entry.files))
    result.numbers = {name: (value, metrics[name].unit) for name, value in reading.values.items()}
    result.notices = reading.notices
    if collector := reading.collectors.get("throughput"):
        result.detail.throughput_matches = collector.matches_of_one_rank
    problems = (entry.spec.is_training and _judge_training(entry, log, result)) or reading.problems
    if workers and (seen := reading.values.get("world_size", workers)) != workers:
        problems.insert(0, f"world_size is {seen:g} in {log}, and workers is {workers}. Make them agree")
    if problems:
        result.detail.status, result.detail.reason = "invalid", "; ".join(problems)


def _judge_training(entry: Entry, log: Path, result: Extracted) -> list[str]:
    settings, detail = entry.spec.settings, result.detail
    problems, notices = check_training(log, entry.spec)
    result.notices += notices
    if problems:
        result.numbers = {name: each for name, each in result.numbers.items() if KEPT_METRICS.fullmatch(name)}
        return problems
    detail.course = read_course(log)
    result.numbers |= {name: (value, "samples/s") for name, value in around_faults(detail.course).items()}
    if settings.get("profile") == "layers":
        detail.layers = read_layers(log)
    if settings.get("profile") == "trace":
        detail.traces = sorted(path for path in log.with_name("trace").rglob("*.*") if path.is_file())
    if "target" in settings and "time_to_target" not in result.numbers:
        goals = " and ".join(f"{name} {goal:g}" for name, goal in settings["target"].items())
        return [f"time_to_target: {goals} was not reached. Train for longer, or aim lower"]
    return []


def _why_pending(entry: Entry) -> str:
    spec = entry.spec
    if entry.awaited_build and not entry.awaited_build.exists():
        return f"Horovod is not built yet. If its build failed, see {entry.awaited_build}.log"
    if spec.is_training and (note := datasets.failure_note(spec.settings["dataset"])).is_file():
        return note.read_text()
    return "not run yet. Run the workflow again"
