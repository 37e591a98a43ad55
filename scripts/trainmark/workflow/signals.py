"""Makes Snakemake's process pass on, and survive, the signals that stop a workflow."""

import signal
import threading
from contextlib import suppress

import psutil


def handle_signals(has_local_jobs: bool) -> None:
    """Call this once Snakemake has set its own handler for SIGTERM."""
    if callable(stop_gracefully := signal.getsignal(signal.SIGTERM)):
        # That handler takes a lock which the thread that it interrupts may hold.
        signal.signal(signal.SIGTERM, lambda *how: threading.Thread(target=stop_gracefully, args=how).start())
    if has_local_jobs:
        signal.signal(signal.SIGINT, _interrupt_jobs)


def _interrupt_jobs(_number: int, _frame: object) -> None:
    """Pass the signal on, as a terminal does with Ctrl-C and `kill -INT` does not."""
    for job in psutil.Process().children():
        with suppress(psutil.Error):
            job.send_signal(signal.SIGINT)
    raise KeyboardInterrupt
