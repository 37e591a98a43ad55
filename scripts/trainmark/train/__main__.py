"""`python -m trainmark.train SPEC REPEAT DATA`: one worker of a built-in run."""

import json
import os
import sys
from pathlib import Path

from trainmark.train.errors import exit_on_input_error
from trainmark.train.imports import import_framework


def main(spec: str, repeat: str, data: str) -> None:
    import_framework()
    from trainmark.train.job import make_job
    from trainmark.train.worker import work

    settings = json.loads(Path(spec).read_text())["settings"]
    job = make_job(settings, settings["seed"] + int(repeat), Path(data))
    work(job, Path(spec).with_name(f"r{repeat}"), float(os.environ["TRAINMARK_LAUNCHED_AT"]))


with exit_on_input_error():
    main(*sys.argv[1:])
