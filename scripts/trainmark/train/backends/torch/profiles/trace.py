"""A trace of each rank by PyTorch's profiler."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from trainmark.train.backends.shared.trace import trace_steps
from trainmark.train.backends.torch.trainer import TorchTrainer


def profile(trainer: TorchTrainer, run_dir: Path) -> None:
    trace_steps(trainer, run_dir, _profiling)


@contextmanager
def _profiling(folder: Path) -> Iterator[None]:
    with torch.profiler.profile(record_shapes=True) as profiler:
        yield
    profiler.export_chrome_trace(str(folder / "steps.pt.trace.json"))
