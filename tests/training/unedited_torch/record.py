"""Runs every case of the modules that it is given under the hook, and writes what a clock was told as JSON.

Usage: record.py OUTPUT MODULE... With NO_HOOK set, the cases run unwatched, for comparison.
"""

import json
import os
import sys
import time
import traceback
import warnings
from importlib import import_module
from pathlib import Path

import own
import torch

from trainmark.train.hooks.pytorch import steps
from trainmark.train.hooks.pytorch.patches import patch_pytorch
from trainmark.train.hooks.pytorch.watcher import Watcher


class RefusedError(Exception):
    pass


class RecordingClock:
    def __init__(self):
        result["clocks"] += 1
        self.step = {"input": 0, "between": None}

    def start(self):
        self.started = own.now()
        return True

    def sync(self):
        pass

    def add_input(self, seconds):
        self.step["input"] += seconds

    def add_between(self, seconds, steps):
        self.step |= {"between": seconds, "epoch_steps": steps}

    def restart(self):
        self.step["restarts"] = True

    def refuse(self, code, **fields):
        raise RefusedError(code, fields)

    def end_step(self, samples, tokens, shapes):
        seconds = own.now() - self.started - (self.step["between"] or 0)
        counts = {"samples": samples, "tokens": tokens, "shapes": shapes, "seconds": seconds}
        result["steps"].append(self.step | counts | {"own": own.take_count()})
        self.step, self.started = {"input": 0, "between": None}, own.now()
        return True


torch.set_num_threads(1)
steps.Clock, watcher, results = RecordingClock, Watcher(), {}
if not os.environ.get("NO_HOOK"):
    patch_pytorch(watcher)
modules = [import_module(name) for name in sys.argv[2:]]
time.perf_counter = own.now
for case in own.CASES:
    result = results[case.__name__] = {"steps": [], "clocks": 0}
    watcher.__init__()
    own.take_count()
    torch.manual_seed(0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result["returned"] = case()
        except RefusedError as refusal:
            result["refusal"] = refusal.args
        except Exception:  # noqa: BLE001 (the case's own test shows it)
            result["error"] = traceback.format_exc()
    result["warnings"] = [f"{Path(each.filename).name}: {each.message}" for each in caught]
Path(sys.argv[1].format(rank=os.environ.get("RANK", 0))).write_text(json.dumps(results))
