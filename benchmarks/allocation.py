"""What one allocation saves over a Slurm job for each run. It needs root, and Slurm's programs."""

import json
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path

from benchmarks.measure import HERE, TRAINMARK, Figure, interleaved, paired_ratio, seconds_of
from trainmark.analysis.stats.estimate import Estimate

_CONFIG = {
    "repeats": 3,
    "benchmarks": [
        {
            "name": "short",
            "device": "cpu",
            "command": "echo rate {rate}",
            "params": {"rate": [1, 2, 3, 4]},
            "metrics": {"throughput": {"pattern": r"rate (\S+)", "unit": "samples/s"}},
        }
    ],
}


def one_allocation(rounds: int) -> Iterator[Figure]:
    """Both sides have the two nodes of the tests' cluster, and end with the report."""
    sys.path.insert(0, str(HERE.parent / "tests"))
    Path("config.yaml").write_text(json.dumps(_CONFIG))
    run = [TRAINMARK, "run", "config.yaml"]
    with tempfile.TemporaryDirectory() as folder:
        slurm = import_module("slurm").Slurm(Path(folder))
        try:
            slurm.wait_until_up()
            seconds = interleaved(
                rounds,
                together=partial(_from_scratch, *slurm.prefix, "salloc", "--nodes=2", "--exclusive", *run),
                apart=partial(
                    _from_scratch, *slurm.prefix, *run, "--profile", HERE.parent / "profiles/slurm"
                ),
            )
        finally:
            slurm.stop()
    for side, name in (("together", "in one allocation"), ("apart", "in a job each")):
        yield Figure(f"12 short runs {name}", Estimate(statistics.median(seconds[side])), "s")
    ratio = paired_ratio(seconds["together"], seconds["apart"])
    yield Figure("12 short runs in one allocation, over a job each", ratio, "x", most=1 / 3)


def _from_scratch(*command: object) -> float:
    for folder in ("results", "reports", ".snakemake"):
        shutil.rmtree(folder, ignore_errors=True)
    return seconds_of(*command)
