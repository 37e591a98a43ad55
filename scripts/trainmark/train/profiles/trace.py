"""A TensorFlow profiler trace of each rank, and Horovod's timeline, over a few more steps."""

from pathlib import Path

import tensorflow as tf

from trainmark.train.job import Job

_STEPS = 5


def profile(job: Job, run_dir: Path) -> None:
    folder = run_dir / "trace"
    folder.mkdir(exist_ok=True)
    job.stopwatch.stretch(1)  # keeps the return from validation out of the trace
    with (
        job.strategy.timeline(folder / "horovod-timeline.json"),
        tf.profiler.experimental.Profile(str(folder / f"rank{job.strategy.rank}")),
    ):
        job.stopwatch.stretch(_STEPS)
    job.say(f"Trace: {_STEPS} steps, in {folder}")
