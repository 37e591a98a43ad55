"""The one process that a run of probes has on each node. It imports PyTorch once, and forks the ranks."""

import json
import multiprocessing
import os
import signal
import sys
from importlib import import_module
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import torch

from trainmark.schema import probes
from trainmark.schema.settings import ProbeSettings
from trainmark.schema.settings_data import from_stored
from trainmark.train.errors import exit_on_input_error
from trainmark.train.hooks import loaded
from trainmark.train.probes.rank import Rank, Seat, say
from trainmark.train.trainer import header_lines


def run_probes(stored: dict[str, Any], run_dir: Path) -> None:
    settings = from_stored(stored)
    assert isinstance(settings, ProbeSettings)
    layout = probes.Layout(**json.loads(os.environ[probes.LAYOUT]))
    say(header_lines({"torch": torch.__version__}, {})[0])
    loaded.note_modules()
    names, cores = settings.probes, layout.cores
    stages = [(names, cores)]
    if not settings.on_gpu:
        # Gloo's threads need more cores than a worker has, and an all-reduce needs a second rank.
        anywhere = [layout.all_cores] * len(cores)
        stages = [
            ([name for name in names if name not in (probes.ALLREDUCE, probes.LINK)], cores),
            ([name for name in names if name == probes.ALLREDUCE], [layout.all_cores] * max(len(cores), 2)),
            ([name for name in names if name == probes.LINK], anywhere),
        ]
    for chosen, of_ranks in stages:
        if chosen:
            count = len(of_ranks)
            _run_ranks([Seat(settings, layout, run_dir, i, count, of_ranks[i]) for i in range(count)], chosen)


def _run_ranks(seats: list[Seat], names: list[str]) -> None:
    """Fork the ranks, and end as the first that fails does. A fork is safe before any arithmetic."""
    forks = multiprocessing.get_context("fork")
    ranks = [forks.Process(target=_run_rank, args=(seat, names), daemon=True) for seat in seats]
    for rank in ranks:
        rank.start()
    running = {rank.sentinel: rank for rank in ranks}
    while running:
        for sentinel in wait(list(running)):
            assert isinstance(sentinel, int)
            rank = running.pop(sentinel)
            rank.join()
            if code := rank.exitcode:
                if code < 0:
                    signal.raise_signal(-code)
                sys.exit(abs(code))


def _run_rank(seat: Seat, names: list[str]) -> None:
    with exit_on_input_error():
        rank = Rank(seat)
        for name in names:
            import_module(f"{__package__}.{name}").measure(rank)
        rank.close()
