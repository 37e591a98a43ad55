"""Tells the log and the result that `trainmark driver` wrote from files of the user's with those names."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trainmark.store.ownership import json_object, refuse_foreign
from trainmark.system.file_contents import file_digest, write_atomically

RESULT_FILE = Path("dlbenchmark_result.json")
# A log is the task's raw output and can carry no mark, so this file has the hash of each.
_WRITTEN_LOGS = Path(".trainmark-driver.json")
_BEING_WRITTEN = "being written"


def remove_result() -> list[str]:
    """Remove the earlier result, so that a failure leaves no stale one, and return its keys."""
    keys = list(json_object(RESULT_FILE))
    refuse_foreign([RESULT_FILE], lambda _: any(".cpu_memory_usage" in key for key in keys))
    RESULT_FILE.unlink(missing_ok=True)
    return keys


@contextmanager
def replacing_log(log: Path, task: str, earlier_result: list[str]) -> Iterator[None]:
    """Refuse a log that is someone else's, and record the one that is written meanwhile as ours."""
    if recorded := json_object(_WRITTEN_LOGS).get(log.name):
        refuse_foreign([log], lambda _: log.is_file() and recorded in (_BEING_WRITTEN, file_digest(log)))
    else:  # earlier releases kept no record, but left the result beside its log
        refuse_foreign([log], lambda _: any(f".{task}.cpu_memory" in f".{key}" for key in earlier_result))
    _record(log, _BEING_WRITTEN)
    try:
        yield
    finally:
        if log.is_file():
            _record(log, file_digest(log))


def _record(log: Path, state: str) -> None:
    write_atomically(_WRITTEN_LOGS, json.dumps(json_object(_WRITTEN_LOGS) | {log.name: state}))
