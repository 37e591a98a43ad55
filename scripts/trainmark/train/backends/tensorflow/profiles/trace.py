"""A TensorFlow profiler trace of each rank, and Horovod's timeline, over a few more steps."""

from pathlib import Path

import tensorflow as tf

from trainmark.train.backends.tensorflow.trainer import TensorFlowTrainer

_STEPS = 5


def profile(trainer: TensorFlowTrainer, run_dir: Path) -> None:
    folder = run_dir / "trace"
    folder.mkdir(exist_ok=True)
    trainer.stopwatch.time_steps(1)  # keeps the return from validation out of the trace
    with (
        trainer.strategy.timeline(folder / "horovod-timeline.json"),
        tf.profiler.experimental.Profile(str(folder / f"rank{trainer.strategy.rank}")),
    ):
        trainer.stopwatch.time_steps(_STEPS)
    trainer.log_once(f"Trace: {_STEPS} steps, in {folder}")
