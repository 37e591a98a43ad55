"""`python -m trainmark.train SPEC REPEAT`: one worker of a built-in run."""

import json
import os
import sys
from pathlib import Path

from trainmark.train.imports import import_framework


def main(spec: str, repeat: str) -> None:
    import_framework()
    from trainmark.train.worker import Worker

    settings = json.loads(Path(spec).read_text())["settings"]
    Worker(settings, seed=settings["seed"] + int(repeat)).run(float(os.environ["TRAINMARK_LAUNCHED_AT"]))


main(*sys.argv[1:])
