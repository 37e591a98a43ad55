"""`python bare_loop.py SPEC`: a cell's training step, with nothing around it. Prints samples per second."""

import json
import sys
import time
from pathlib import Path

from trainmark.train.imports import import_framework


def main(spec: Path) -> None:
    import_framework()
    from trainmark.train.job import make_job

    settings = json.loads(spec.read_text())["settings"]
    job = make_job(settings, seed=1, data=Path())
    step, batch = job.engine.step, next(iter(job.feed.training()))
    for _ in range(1 + settings["warmup"]):
        step(*batch)
    started = time.perf_counter()
    for _ in range(settings["steps"]):
        step(*batch)
    print(settings["steps"] * settings["batch_size"] / (time.perf_counter() - started))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
