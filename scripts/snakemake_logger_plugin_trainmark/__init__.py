"""`snakemake --logger trainmark`: holds back Snakemake's own text, and the workflow shows its progress."""

import re
import sys
from logging import WARNING, LogRecord
from typing import Any

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

_OUTCOMES = re.compile(r"Nothing to be done|Unlock|Report created")
# The progress and the summary say which job failed, and why.
_ABOUT_A_FAILED_JOB = re.compile(
    r"returned non-zero exit status|died with <Signals|Exiting because a job execution failed"
    r"|At least one job did not complete successfully"
)


def holds_back_text(asked: Any) -> bool:
    """Tell from Snakemake's output settings whether the user can do without its own text."""
    return not (asked.verbose or asked.dryrun or asked.printshellcmds or asked.quiet or asked.debug_dag)


class LogHandler(LogHandlerBase):
    writes_to_file = has_filter = has_formatter = needs_rulegraph = False

    def __post_init__(self) -> None:
        self._said: set[str] = set()

    @property
    def writes_to_stream(self) -> bool:
        """Tell Snakemake whether this handler takes the place of its own."""
        return holds_back_text(self.common_settings)

    def emit(self, record: LogRecord) -> None:
        is_job_error = getattr(record, "event", None) in (LogEvent.JOB_ERROR, LogEvent.GROUP_ERROR)
        if not self.writes_to_stream or is_job_error:
            return
        text = record.getMessage().strip()
        matters = record.levelno >= WARNING and not _ABOUT_A_FAILED_JOB.search(text)
        if (matters or _OUTCOMES.match(text)) and text not in self._said:
            self._said.add(text)
            print(text, file=sys.stderr, flush=True)
