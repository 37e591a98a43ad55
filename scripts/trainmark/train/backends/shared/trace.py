"""`profile: trace` runs a few more steps under a framework's profiler."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from trainmark.train.trainer import Trainer

_STEPS = 5


def trace_steps(
    trainer: Trainer, run_dir: Path, profiling: Callable[[Path], AbstractContextManager[object]]
) -> None:
    """Trace some steps within `profiling`, which is given the folder for this rank's files."""
    folder = run_dir / "trace" / f"rank{trainer.rank}"
    folder.mkdir(parents=True, exist_ok=True)
    trainer.stopwatch.time_steps(1)  # keeps the return from validation out of the trace
    with profiling(folder):
        trainer.stopwatch.time_steps(_STEPS)
    trainer.log_once(f"Trace: {_STEPS} steps, in {folder.parent}")
