"""A trace of each rank by PyTorch's profiler, over a few more steps."""

from pathlib import Path

import torch

from trainmark.train.backends.torch.trainer import TorchTrainer

_STEPS = 5


def profile(trainer: TorchTrainer, run_dir: Path) -> None:
    folder = run_dir / "trace" / f"rank{trainer.rank}"
    folder.mkdir(parents=True, exist_ok=True)
    trainer.stopwatch.time_steps(1)  # keeps the return from validation out of the trace
    with torch.profiler.profile(record_shapes=True) as profiler:
        trainer.stopwatch.time_steps(_STEPS)
    profiler.export_chrome_trace(str(folder / "steps.pt.trace.json"))
    trainer.log_once(f"Trace: {_STEPS} steps, in {folder.parent}")
