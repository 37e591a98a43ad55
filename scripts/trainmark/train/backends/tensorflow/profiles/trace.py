"""A trace of each rank by TensorFlow's profiler, and Horovod's timeline."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import tensorflow as tf

from trainmark.train.backends.shared.trace import trace_steps
from trainmark.train.backends.tensorflow.trainer import TensorFlowTrainer


def profile(trainer: TensorFlowTrainer, run_dir: Path) -> None:
    @contextmanager
    def profiling(folder: Path) -> Iterator[None]:
        with (
            trainer.strategy.timeline(folder.parent / "horovod-timeline.json"),
            tf.profiler.experimental.Profile(str(folder)),
        ):
            yield

    trace_steps(trainer, run_dir, profiling)
