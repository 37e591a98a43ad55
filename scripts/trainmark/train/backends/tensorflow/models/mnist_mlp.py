"""Three dense layers: little computation for their weights, so overhead and communication show."""

import keras
from keras import layers

from trainmark.train.backends.shared.workload import ModelRequest


def build(request: ModelRequest) -> keras.Model:
    return keras.Sequential(
        [
            keras.Input(request.shape),
            layers.Flatten(),
            layers.Dense(512, activation="relu"),
            layers.Dense(512, activation="relu"),
            layers.Dense(request.classes),
        ],
        name=request.name,
    )
