"""The private counters from which the clock reads a DataLoader's stock of batches."""

import subprocess
import sys

import pytest

PROGRAM = """
import os, time
from torch.utils.data import DataLoader
from trainmark.train.pacing.prefetching import prefetching_of

def when_allowed(batch):
    while batch[0] > 2 and not os.path.exists("go"):
        time.sleep(0.01)

def wait_for(state):
    while prefetching_of(batches) != state:
        time.sleep(0.01)

batches = iter(DataLoader(range(99), collate_fn=when_allowed, num_workers=2, prefetch_factor=3))
next(batches)
wait_for((2, 4, 2))
open("go", "w").close()
wait_for((2, 0, 6))
assert prefetching_of(iter(DataLoader(range(9)))) == prefetching_of(iter([])) == (0, 0, 0)
"""


@pytest.mark.torch
def test_it_counts_the_batches_that_are_ready_and_those_that_are_not(tmp_path):
    subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, check=True, timeout=300)
