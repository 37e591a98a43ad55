"""`python -m trainmark.train.synthetic JSON`: prints the lines of Horovod's synthetic benchmark."""

import json
import statistics
import sys
from pathlib import Path
from typing import Any

from trainmark.train.errors import exit_on_input_error
from trainmark.train.imports import import_framework
from trainmark.train.tally import Tally

# What the original prints after +-: the spread of the iterations, and no confidence interval.
_SPREAD = 1.96


def main(settings: dict[str, Any], warmup: int, batches_per_iter: int, iters: int) -> None:
    import_framework()
    from trainmark.train.job import make_job
    from trainmark.train.worker import device_kind

    job = make_job(settings, seed=0, data=Path())
    workers, device = job.strategy.size, device_kind(job.strategy.devices[0]).upper()
    job.say(
        f"Model: {settings['model']}\nBatch size: {settings['batch_size']}\nNumber of {device}s: {workers}"
    )
    job.say("Running warmup...")
    initial = job.learner.fingerprint()
    job.prime()
    job.stopwatch.run(steps=warmup)
    job.say("Running benchmark...")
    total, rates = Tally(), []
    for number in range(iters):
        stretch = job.stopwatch.stretch(batches_per_iter)
        total += stretch
        rates.append(stretch.rate / workers)
        job.say(f"Iter #{number}: {rates[-1]:.1f} img/sec per {device}")
    job.engine.release()
    final = job.learner.fingerprint()
    moved = not total.diverged and final not in (initial, "not-finite")
    verdicts = job.strategy.gather(int(final[:12], 16) if moved else -1)
    if verdicts.min() < 0 or verdicts.min() != verdicts.max():
        sys.exit(
            "No result: the loss is not finite, the weights did not move, or the workers' weights differ."
        )
    spread = _SPREAD * statistics.pstdev(rates)
    job.say(f"Img/sec per {device}: {total.rate / workers:.1f} +-{spread:.1f}")
    job.say(f"Total img/sec on {workers} {device}(s): {total.rate:.1f} +-{workers * spread:.1f}")


if __name__ == "__main__":
    with exit_on_input_error():
        main(**json.loads(sys.argv[1]))
