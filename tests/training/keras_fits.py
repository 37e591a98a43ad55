"""Calls `fit` in the ways that are named as arguments, and prints what the hook told the clock about each.

It needs a process of its own, since a process has one backend, and the hook stays in it.
"""

import json
import os
import sys
from importlib import import_module

import numpy as np

from trainmark.train.hooks import keras_fit
from trainmark.train.hooks.keras_fit import fit as fit_module

keras = import_module(os.environ.get("KERAS_PACKAGE", "keras"))
# Ten samples make batches of 4, 4 and 2.
X, Y, IDS = np.ones((10, 3), "float32"), np.ones((10, 1), "float32"), np.ones((10, 5), "int32")
BATCHES = [(X[at : at + 4], Y[at : at + 4]) for at in (0, 4, 8)]


class Recorder:
    def __init__(self):
        self.events, self.steps, self.shapes, self.has_input_time = "", [], [], False

    def start(self):
        return True

    def restart(self):
        self.events += "!"

    def begin_epoch(self, steps):
        self.events += "("

    def end_epoch(self):
        self.events += "" if self.events.endswith((")", "v")) else ")"

    def end_step(self, samples, tokens, shapes, updates):
        self.events += "s"
        self.steps.append([updates, samples, tokens])
        self.shapes.append(shapes)
        return True

    def add_input(self, seconds):
        self.has_input_time = True


def dense(optimizer="sgd", **options):
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    model.compile(optimizer, "mse", **options)
    return model


def arrays():
    class Validation(keras.callbacks.Callback):
        def on_test_batch_end(self, batch, logs=None):
            clock.events += "v"

    model = dense()
    model.fit(X, Y, batch_size=4, epochs=2, validation_data=(X, Y), callbacks=[Validation()], verbose=0)
    model.train_on_batch(X, Y)
    model.evaluate(X, Y, verbose=0)
    model.predict(X, verbose=0)


def loaders():
    class Batches(keras.utils.Sequence):
        def __len__(self):
            return len(BATCHES)

        def __getitem__(self, index):
            return BATCHES[index]

    model = dense()
    model.fit(Batches(), shuffle=False, verbose=0)
    model.fit((batch for batch in BATCHES), verbose=0)
    model.compile("sgd", "mae")
    model.fit(X, Y, batch_size=10, verbose=0)


def accumulation():
    optimizer = keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(gradient_accumulation_steps=2))
    dense(optimizer).fit(X, Y, batch_size=4, epochs=2, verbose=0)
    return int(optimizer.iterations)


def executions():
    model = dense(steps_per_execution=2)
    model.fit(X, Y, batch_size=4, epochs=2, verbose=0)
    return int(model.optimizer.iterations)


def tokens():
    layers = keras.layers
    model = keras.Sequential([layers.Embedding(4, 2), layers.GlobalAveragePooling1D(), layers.Dense(1)])
    model.compile("sgd", "mse")
    model.fit(IDS, Y, batch_size=4, verbose=0)


def nested():
    probe = dense()
    callback = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: probe.fit(X, Y, verbose=0))
    dense().fit(X, Y, batch_size=4, callbacks=[keras.callbacks.CallbackList([callback])], verbose=0)


def unknown_length():
    data = import_module("tensorflow").data.Dataset.from_tensor_slices((X, Y)).filter(lambda x, y: True)
    dense(steps_per_execution=2).fit(data.batch(4), verbose=0)


def mirrored():
    with import_module("tensorflow").distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
        model = dense()
    model.fit(X, Y, batch_size=4, verbose=0)


if "mirrored" in sys.argv:
    config = import_module("tensorflow").config
    (cpu,) = config.list_physical_devices("CPU")
    config.set_logical_device_configuration(cpu, [config.LogicalDeviceConfiguration()] * 2)
keras_fit.install()
fit_module._clock = lambda process: clock
seen = {}
for name in sys.argv[1:]:
    clock = Recorder()
    fit_module._known_functions.clear()
    seen[name] = {"own_updates": globals()[name]()} | vars(clock)
print(json.dumps(seen))
