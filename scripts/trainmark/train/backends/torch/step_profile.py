"""The phases and operators of built-in training, from some more steps after all else that a run reports."""

import math
import time
from collections.abc import Iterator
from pathlib import Path

from trainmark.schema.profile import PROFILE_FILE, as_file, time_spent_waiting
from trainmark.train.backends.torch.engine import Engine
from trainmark.train.backends.torch.feeds import Batch
from trainmark.train.pacing.stopwatch import Stopwatch
from trainmark.train.profiling.profiler import StepProfiler

_SECONDS, _FEWEST_STEPS, _MOST_STEPS = 0.4, 2, 40


def store_profile(engine: Engine, batches: Iterator[Batch], rank: int, run_dir: Path) -> None:
    """Profile every rank. The one that waits least for the others writes the file."""
    engine.read_from(batches)
    stopwatch = Stopwatch(engine)
    stopwatch.time_steps(1)  # which starts the loader
    steps = min(max(_FEWEST_STEPS, math.ceil(_SECONDS / stopwatch.time_steps(1).seconds)), _MOST_STEPS) + 1
    profiler = StepProfiler(engine.synchronize)
    engine.read_from(_with_noted_waits(batches, profiler))
    engine.run(steps, lambda: profiler.begin_block(steps, is_last=True), profiler.end_step)
    engine.read_from(batches)
    engine.take_totals()
    profile = profiler.end_block()
    assert profile
    if engine.gather(time_spent_waiting(profile))[:, 0].argmin() == rank:
        (run_dir / PROFILE_FILE).write_text(as_file(profile))


def _with_noted_waits(batches: Iterator[Batch], profiler: StepProfiler) -> Iterator[Batch]:
    asked = time.perf_counter()
    for batch in batches:
        profiler.add_input(time.perf_counter() - asked)
        yield batch
        asked = time.perf_counter()
