"""Loads the GPUs, while launch/monitors/gpu_faults.py reads their health. Heat shows only under load."""

from trainmark.schema import probes
from trainmark.train.probes.matmul import product
from trainmark.train.probes.rank import Rank
from trainmark.train.probes.timing import sample


def measure(rank: Rank) -> None:
    if probes.MATMUL not in rank.settings.probes:
        sample(rank, product(rank)[0])
