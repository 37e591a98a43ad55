"""The status and numbers of each planned run."""

from dataclasses import dataclass, field

from trainmark.common import horovod, store
from trainmark.common.handover import Entry, RunDetail
from trainmark.common.log_tail import tail
from trainmark.common.metric import RUNNER_UNITS
from trainmark.extract.formats import BUILT_IN, load_format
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
    if problems or reading.problems:
        result.detail.status, result.detail.reason = "invalid", "; ".join(problems or reading.problems)


def _why_pending(spec: store.Spec) -> str:
    if spec.uses_horovod and horovod.find().needs_build:
        return f"Horovod is not built yet. If its build failed, see {horovod.build_folder()}.log"
    return "not run yet. Run the workflow again"
