"""The worker of `trainmark synthetic`, which prints the lines of Horovod's synthetic benchmark."""

import json
import statistics
import sys
from pathlib import Path
from typing import Any

from trainmark.schema import log_lines
from trainmark.schema.settings_data import training_from_stored
from trainmark.train.backends.tensorflow.imports import import_framework
from trainmark.train.errors import exit_on_input_error
from trainmark.train.pacing.tally import Tally

# What the original prints after +-: the spread of the iterations, and no confidence interval.
_SPREAD = 1.96


def main(stored: dict[str, Any], warmup: int, batches_per_iter: int, iters: int) -> None:
    import_framework()
    from trainmark.train.backends.tensorflow.strategies import device_kind
    from trainmark.train.backends.tensorflow.trainer import TensorFlowTrainer

    settings = training_from_stored(stored)
    trainer = TensorFlowTrainer(settings, seed=0, data=Path())
    workers, device = trainer.strategy.size, device_kind(trainer.strategy.devices[0]).upper()
    trainer.log_once(
        f"Model: {settings.model}\nBatch size: {settings.batch_size}\nNumber of {device}s: {workers}"
    )
    trainer.log_once("Running warmup...")
    initial = trainer.learner.fingerprint()
    trainer.trace_all_shapes()
    if trainer.rank == 0:  # apart from the original's lines
        print(
            f"First step done. Kernels: {', '.join(trainer.learner.kernels) or 'Keras'}",
            file=sys.stderr,
            flush=True,
        )
    trainer.stopwatch.run(steps=warmup)
    trainer.log_once("Running benchmark...")
    total, rates = Tally(), []
    for number in range(iters):
        interval = trainer.stopwatch.time_steps(batches_per_iter)
        total += interval
        rates.append(interval.rate / workers)
        trainer.log_once(f"Iter #{number}: {rates[-1]:.1f} img/sec per {device}")
    trainer.engine.release()
    final = trainer.learner.fingerprint()
    moved = not total.diverged and final not in (initial, log_lines.NOT_FINITE)
    verdicts = trainer.strategy.gather(int(final[:12], 16) if moved else -1)
    if verdicts.min() < 0 or verdicts.min() != verdicts.max():
        sys.exit(
            "No result: the loss is not finite, the weights did not move, or the workers' weights differ."
        )
    spread = _SPREAD * statistics.pstdev(rates)
    trainer.log_once(f"Img/sec per {device}: {total.rate / workers:.1f} +-{spread:.1f}")
    trainer.log_once(f"Total img/sec on {workers} {device}(s): {total.rate:.1f} +-{workers * spread:.1f}")


if __name__ == "__main__":
    with exit_on_input_error():
        main(**json.loads(sys.argv[1]))
