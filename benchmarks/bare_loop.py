"""`python bare_loop.py SPEC`: a cell's training step, with nothing around it. Prints samples per second."""

import json
import sys
import time
from pathlib import Path

from trainmark.schema.settings_data import training_from_stored
from trainmark.train.backends.tensorflow.imports import import_framework


def main(spec: Path) -> None:
    import_framework()
    from trainmark.train.backends.tensorflow.trainer import TensorFlowTrainer

    settings = training_from_stored(json.loads(spec.read_text())["settings"])
    trainer = TensorFlowTrainer(settings, seed=1, data=Path())
    step, batch = trainer.engine.step, next(iter(trainer.feed.training()))
    for _ in range(1 + int(settings.warmup)):
        step(*batch)
    started = time.perf_counter()
    for _ in range(settings.steps):
        step(*batch)
    print(settings.steps * settings.batch_size / (time.perf_counter() - started))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
