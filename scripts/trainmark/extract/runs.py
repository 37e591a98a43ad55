"""The status and numbers of each planned run."""

from dataclasses import dataclass, field

from trainmark.common import datasets, horovod, store
from trainmark.common.handover import Entry, RunDetail
from trainmark.common.log_tail import tail
from trainmark.common.metric import RUNNER_UNITS
from trainmark.extract.formats import BUILT_IN, load_format
from trainmark.extract.layers import read_layers
from trainmark.extract.metrics import read_metrics
from trainmark.extract.validity import SPEED_METRICS, check_training

_TAIL_LINES = 20


@dataclass
class Extracted:
    detail: RunDetail
    # The value and unit of each metric.
    numbers: dict[str, tuple[float, str]] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)


def extract_run(entry: Entry, repeat: int) -> Extracted:
    record = store.read_run(entry.cell, repeat)
    detail = RunDetail(
        benchmark=entry.benchmark,
        cell=entry.cell,
        repeat=repeat,
        status="skipped" if entry.skip_reason else "pending",
        earlier_attempts=store.earlier_attempts(entry.cell, repeat),
    )
    result = Extracted(detail)
    if record is None or (entry.skip_reason and not store.is_settled(record, entry.spec.expect)):
        detail.reason = entry.skip_reason or _why_pending(entry.spec)
        return result
    detail.record, detail.status, detail.reason = record, record.status, record.reason
    if record.status == "ok":
        _read_log(entry, result)
    elif record.status in entry.spec.expect:
        detail.reason = f"as expected: {record.reason.split('. ')[0]}"
    for name, unit in RUNNER_UNITS.items():
        if (value := getattr(record, name)) is not None:
            result.numbers[name] = value, unit
    if detail.status != "ok":
        detail.log_tail = "\n".join(tail(store.log_path(entry.cell, repeat), _TAIL_LINES))
    return result


def _read_log(entry: Entry, result: Extracted) -> None:
    log = store.log_path(entry.cell, result.detail.repeat)
    metrics = entry.metrics if entry.spec.is_command else load_format(BUILT_IN) | entry.metrics
    reading = read_metrics(log, metrics, entry.spec.settings["workers"])
    problems, notices = ([], []) if entry.spec.is_command else check_training(log, entry.spec)
    withheld = SPEED_METRICS if problems else ()
    result.numbers = {n: (value, metrics[n].unit) for n, value in reading.values.items() if n not in withheld}
    result.notices = notices + reading.notices
    settings = entry.spec.settings
    if "target" in settings and "time_to_target" not in reading.values:
        goals = " and ".join(f"{name} {goal:g}" for name, goal in settings["target"].items())
        reading.problems.append(f"time_to_target: {goals} was not reached. Train for longer, or aim lower")
    if settings.get("profile") == "layers":
        result.detail.layers = read_layers(log)
    if settings.get("profile") == "trace":
        result.detail.traces = sorted(path for path in log.with_name("trace").rglob("*.*") if path.is_file())
    if problems or reading.problems:
        result.detail.status, result.detail.reason = "invalid", "; ".join(problems or reading.problems)


def _why_pending(spec: store.Spec) -> str:
    if spec.uses_horovod and horovod.find().needs_build:
        return f"Horovod is not built yet. If its build failed, see {horovod.build_folder()}.log"
    if not spec.is_command and (note := datasets.failure_note(spec.settings["dataset"])).is_file():
        return note.read_text()
    return "not run yet. Run the workflow again"
