"""Three dense layers: little computation for their weights, so overhead and communication show."""

import keras
from keras import layers


def build(name: str, shape: tuple[int, int, int], classes: int) -> keras.Model:
    return keras.Sequential(
        [
            keras.Input(shape),
            layers.Flatten(),
            layers.Dense(512, activation="relu"),
            layers.Dense(512, activation="relu"),
            layers.Dense(classes),
        ],
        name=name,
    )
