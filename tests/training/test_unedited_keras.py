"""`timed: true` on scripts that call Keras' `fit`."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from project import Project

pytestmark = pytest.mark.tensorflow

# Each epoch has 3 updates of 2 batches each, the last of which is partial.
SCRIPT = """
import keras, numpy as np
ids = np.ones((22, 5), "int32")
layers = keras.layers
model = keras.Sequential([layers.Embedding(4, 2), layers.GlobalAveragePooling1D(), layers.Dense(1)])
model.compile(keras.optimizers.SGD(gradient_accumulation_steps=2), "mse")
def report(epoch, logs):
    print("updates:", int(model.optimizer.iterations), "samples:", (epoch + 1) * len(ids), "tokens:",
          (epoch + 1) * ids.size)
try:
    model.fit(ids, np.ones(22), batch_size=4, epochs=1000, validation_data=(ids[:3], np.ones(3)), verbose=0,
              callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=report)])
finally:
    model.save("final.keras")
"""
EPOCH = [[1, 4, None], [1, 4, None], [1, 2, None]]
# For each case of keras_fits.py, the events and then the updates, samples and tokens of each step.
# Brackets are an epoch, `!` is a new warm-up, `s` a step, and `v` a batch of the validation.
EXPECTED = {
    "arrays": ("(sss)vvv(sss)vvv", EPOCH * 2),
    "loaders": ("(sss)(sss)(!s)", [*EPOCH * 2, [1, 10, None]]),
    "accumulation": ("(s)(ss)", [[1, 8, None], [1, 6, None], [1, 6, None]]),
    "executions": ("(ss)(ss)", [[2, 8, None], [1, 2, None]] * 2),
    "tokens": ("(sss)", [[1, 4, 20], [1, 4, 20], [1, 2, 10]]),
    "nested": ("(sss)", EPOCH),
    "unknown_length": ("(ss)", [[2, 8, None], [1, 2, None]]),
    "mirrored": ("(sss)", EPOCH),
}


@pytest.mark.parametrize("backend", ["tensorflow", pytest.param("torch", marks=pytest.mark.torch)])
def test_an_unedited_script_is_timed_and_ended_before_it_saves(tmp_path, backend):
    project = Project(tmp_path)
    (project / "train.py").write_text(SCRIPT)
    keys = {"timed": True, "warmup": 2, "steps": 12, "env": {"KERAS_BACKEND": backend}}
    project.configure({"name": "b", "command": "{python} train.py && touch next"} | keys)
    project.measure()
    own = re.findall(r"updates: (\d+) samples: (\d+) tokens: (\d+)", project.log())
    updates, samples, tokens = map(int, own[-1])
    assert project.value("samples_per_step") == pytest.approx(samples / updates, rel=1e-3)
    assert project.value("tokens_per_step") == pytest.approx(tokens / updates, rel=1e-3)
    assert project.value("between_epochs_time") > 0
    assert not (project / "final.keras").exists() and not (project / "next").exists()


@pytest.fixture(scope="module")
def told_to_the_clock():
    command = [sys.executable, Path(__file__).with_name("keras_fits.py"), *EXPECTED]
    output = subprocess.check_output(command, env=os.environ | {"KERAS_BACKEND": "tensorflow"}, text=True)
    return json.loads(output.splitlines()[-1])


def test_each_way_to_call_fit_is_counted_rightly(told_to_the_clock):
    assert {name: (seen["events"], seen["steps"]) for name, seen in told_to_the_clock.items()} == EXPECTED
    for name in ("accumulation", "executions"):
        seen = told_to_the_clock[name]
        assert sum(updates for updates, _, _ in seen["steps"]) == seen["own_updates"]
    assert told_to_the_clock["accumulation"]["shapes"][0] == "2 x [4, 3] float32"
    # A graph that fetches its own batches does not tell how long that takes.
    assert [told_to_the_clock[name]["has_input_time"] for name in ("arrays", "executions")] == [True, False]
