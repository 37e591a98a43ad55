"""`python -m trainmark.train SPEC REPEAT`: one worker of a built-in run."""

import json
import os
import sys
from pathlib import Path

from trainmark.train.worker import Worker

spec, repeat = sys.argv[1:]
settings = json.loads(Path(spec).read_text())["settings"]
Worker(settings, seed=settings["seed"] + int(repeat)).run(float(os.environ["TRAINMARK_LAUNCHED_AT"]))
