"""Turns the way in which a run's processes ended into a status and a diagnostic."""

import re
import signal
from pathlib import Path

from trainmark.launch.supervisor import RunOutcome
from trainmark.messages.launch import ProcessExit, RunMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.status import Status
from trainmark.store.log_tail import tail
from trainmark.system.log_errors import last_exception, memory_error

_SHELL_SIGNAL_BASE = 128
_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
_TIME_LIMITS = (RunMessage.TIMEOUT, RunMessage.STALLED)


def classify(
    outcome: RunOutcome, log: Path, kernel_killed_for_memory: bool, could_expect_oom: bool = False
) -> tuple[Status, Diagnostic | None]:
    if outcome.signal_name:
        return Status.INTERRUPTED, RunMessage.STOPPED(signal=outcome.signal_name)
    if outcome.problem:
        is_timeout = any(limit.matches(outcome.problem) for limit in _TIME_LIMITS)
        return Status.TIMEOUT if is_timeout else Status.FAILED, outcome.problem
    assert outcome.exit_code is not None
    code, name = ProcessExit(outcome.exit_code), outcome.failed_process
    if code == 0:
        return Status.OK, None
    lines = [line for line in tail(log, 200) if not name or line.startswith(f"[{name}]")]
    process = re.sub(r"(?<=[a-z])(?=[0-9])", " ", name) or "the command"
    # A shell reports its child's signal. So does srun for the ranks that it ends after one has crashed.
    shell_signal = code - _SHELL_SIGNAL_BASE
    has_crashed = any(re.match(r"srun: error: .*(Exited with|Out Of Memory|Killed)", line) for line in lines)
    # These two are not FAILED, which `expect` could turn into a stored result.
    if -code in _STOP_SIGNALS:
        return Status.INTERRUPTED, RunMessage.PROCESS_STOPPED(process=process, exit_status=code)
    if shell_signal in _STOP_SIGNALS and not has_crashed:
        return Status.INTERRUPTED, RunMessage.SHELL_CHILD_STOPPED(
            process=process, exit_status=code, signal=signal.Signals(shell_signal).name
        )
    was_killed = signal.SIGKILL in (-code, shell_signal)
    if (error := memory_error(lines)) or (was_killed and kernel_killed_for_memory):
        detail = f": {error.split('. ')[0].strip(' .')}" if error else ""
        message = RunMessage.OUT_OF_MEMORY if could_expect_oom else RunMessage.OUT_OF_MEMORY_ACCEPTED
        return Status.OOM, message(process=process, exit_status=code, detail=detail)
    if exception := last_exception(lines):
        return Status.FAILED, RunMessage.CRASHED(process=process, exit_status=code, exception=exception)
    return Status.FAILED, RunMessage.CRASHED_WITHOUT_EXCEPTION(process=process, exit_status=code)
