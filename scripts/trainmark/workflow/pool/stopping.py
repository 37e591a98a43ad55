"""What ends the work of a pool before its jobs are done: a signal, or the end of its allocation."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from trainmark.launch.remote import srun
from trainmark.messages.errors import UserError
from trainmark.messages.launch import RunMessage
from trainmark.messages.pool import PoolMessage
from trainmark.schema.diagnostic import Diagnostic

# So much of an allocation's time is kept for the report, since Slurm leaves only seconds after its signal.
_SHARE_FOR_THE_REPORT, _MOST_SECONDS_FOR_THE_REPORT = 0.05, 60
# An administrator can change the limit of a job that runs.
_SECONDS_BETWEEN_QUESTIONS = 60


class Stopped(UserError):
    """The pool has ended its jobs early. The runs that were cut have been recorded with this reason."""

    def __init__(self, reason: Diagnostic) -> None:
        super().__init__(str(reason))
        self.reason = reason


class Ending:
    """Knows whether the pool must stop, and why."""

    def __init__(self, job: str) -> None:
        """`job` is the number of the allocation, if there is one."""
        self._job, self._ask_at = job, 0.0 if job else math.inf
        self._of_the_job: Diagnostic | None = None
        self.signal: signal.Signals | None = None

    @contextmanager
    def hearing_signals(self, wake: Callable[[], None]) -> Iterator[None]:
        def hear(number: int, _frame: object) -> None:
            self.signal = self.signal or signal.Signals(number)
            wake()

        numbers = [signal.SIGINT, signal.SIGTERM]
        numbers += [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN else []  # nohup
        is_main = threading.current_thread() is threading.main_thread()
        before = {number: signal.signal(number, hear) for number in numbers if is_main}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def reason(self) -> Diagnostic | None:
        if self.signal or time.monotonic() >= self._ask_at:
            self.ask_slurm()
        return self._of_the_job or (RunMessage.STOPPED(signal=self.signal.name) if self.signal else None)

    def ask_slurm(self) -> bool:
        """Return whether the allocation is at its end."""
        if self._job and not self._of_the_job:
            state = srun.job_state(self._job) or srun.JobState(None)
            kept = min(_SHARE_FOR_THE_REPORT * state.time_limit, _MOST_SECONDS_FOR_THE_REPORT)
            self._ask_at = time.monotonic() + min(state.seconds_left - kept, _SECONDS_BETWEEN_QUESTIONS)
            is_late = state.seconds_left <= kept
            self._of_the_job = PoolMessage.ALLOCATION_TIME_LIMIT(job=self._job) if is_late else state.end
        return self._of_the_job is not None
