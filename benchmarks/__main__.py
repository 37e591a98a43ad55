"""`python -m benchmarks [NAME ...]`. Run nothing else meanwhile."""

import argparse
import contextlib
import sys
import tempfile

from benchmarks import (
    acceptance,
    allocation,
    bookkeeping,
    dense_logs,
    fastest,
    fleet,
    language_models,
    page,
    pytorch,
    sharpness,
    training,
    turns,
    unedited,
)
from trainmark.system import machine

# Each with the rounds that it takes by default.
BENCHMARKS = {
    "build": (training.first_build, 1),
    "throughput": (training.throughput, 4),
    "torch_step": (pytorch.torch_step, 8),
    "over_trainer": (language_models.over_trainer, 6),
    "observation": (training.observation, 10),
    "fixed_cost": (training.fixed_cost, 5),
    "by_hand": (training.by_hand, 1),
    "default_grid": (sharpness.default_grid, 1),
    "quick": (sharpness.quick, 3),
    "fork_bias": (sharpness.fork_bias, 20),
    "turn_bias": (sharpness.turn_bias, 60),
    "sleeping_loops": (turns.sleeping_loops, 3),
    "working_loops": (turns.working_loops, 10),
    "hooks": (unedited.hooks, 10),
    "time_to_ratio": (unedited.time_to_ratio, 5),
    "time_power": (unedited.time_power, 20),
    "hyperfine_power": (unedited.hyperfine_power, 5),
    "why_power": (unedited.why_power, 21),
    "why_alarms": (unedited.why_alarms, 20),
    "ab_power": (sharpness.ab_power, 20),
    "ab_alarms": (sharpness.ab_alarms, 20),
    "fastest": (fastest.fastest, 300),
    "large_fleet": (fleet.large_fleet, 60),
    "small_fleet": (fleet.small_fleet, 300),
    "many_hosts": (acceptance.many_hosts, 1),
    "slow_host": (acceptance.slow_host, 10),
    "sound_hosts": (acceptance.sound_hosts, 10),
    "allocation": (allocation.one_allocation, 3),
    "many_runs": (bookkeeping.many_runs, 1),
    "many_logs": (bookkeeping.many_logs, 3),
    "many_nights": (bookkeeping.many_nights, 3),
    "many_inputs": (bookkeeping.many_inputs, 3),
    "extraction": (bookkeeping.extraction, 3),
    "dense_logs": (dense_logs.dense_logs, 3),
    "large_page": (page.large_page, 5),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}; all if left out")
parser.add_argument("--rounds", type=int, help="more give narrower intervals")
options = parser.parse_args()
if unknown := set(options.names) - BENCHMARKS.keys():
    parser.error(f"no benchmark is named {', '.join(unknown)}. Choose from {', '.join(BENCHMARKS)}")

print("{cpu}, {cores} cores, {memory_gib} GiB".format(**machine.describe_hardware([])), flush=True)
missed = 0
for name in options.names or BENCHMARKS:
    benchmark, rounds = BENCHMARKS[name]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for figure in benchmark(options.rounds or rounds):
            print(figure, flush=True)
            missed += not figure.is_met
sys.exit(bool(missed))
