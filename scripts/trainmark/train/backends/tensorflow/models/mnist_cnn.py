"""Two convolutions and two dense layers: mostly computation."""

import keras
from keras import layers

from trainmark.train.backends.shared.workload import ModelRequest


def build(request: ModelRequest) -> keras.Model:
    return keras.Sequential(
        [
            keras.Input(request.shape),
            layers.Conv2D(32, 3, activation="relu"),
            layers.Conv2D(64, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Dropout(0.25),
            layers.Flatten(),
            layers.Dense(128, activation="relu"),
            layers.Dropout(0.5),
            layers.Dense(request.classes),
        ],
        name=request.name,
    )
