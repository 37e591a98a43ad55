"""The fast OverFeat model (Sermanet et al., 2013), without dropout."""

import keras
from keras import layers

from trainmark.train.backends.shared.workload import ModelRequest


def build(request: ModelRequest) -> keras.Model:
    return keras.Sequential(
        [
            keras.Input(request.shape),
            layers.Conv2D(96, 11, strides=4, activation="relu"),
            layers.MaxPooling2D(),
            layers.Conv2D(256, 5, activation="relu"),
            layers.MaxPooling2D(),
            *(layers.Conv2D(filters, 3, padding="same", activation="relu") for filters in (512, 1024, 1024)),
            layers.MaxPooling2D(),
            layers.Flatten(),
            *(layers.Dense(units, activation="relu") for units in (3072, 4096)),
            layers.Dense(request.classes),
        ],
        name=request.name,
    )
