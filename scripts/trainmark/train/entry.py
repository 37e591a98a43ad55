"""What a process of a built-in run does, whoever starts it."""

import os
from pathlib import Path

from trainmark.schema.catalog import Settings
from trainmark.train.imports import import_framework


def take_part(settings: Settings, seed: int, data: str, run_dir: str) -> None:
    import_framework()
    if os.environ.get("TRAINMARK_ROLE") == "server":
        from trainmark.train.strategies.parameter_server import serve

        serve(settings)
    elif "conformance" in settings:
        from trainmark.train.conformance import check_conformance

        check_conformance(settings)
    else:
        from trainmark.train.job import make_job
        from trainmark.train.worker import work

        work(make_job(settings, seed, Path(data)), Path(run_dir), float(os.environ["TRAINMARK_LAUNCHED_AT"]))
