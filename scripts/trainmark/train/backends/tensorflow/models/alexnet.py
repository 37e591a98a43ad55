"""AlexNet as in Krizhevsky's "One weird trick" (2014), without dropout."""

import keras
from keras import layers

from trainmark.train.backends.shared.workload import ModelRequest


def build(request: ModelRequest) -> keras.Model:
    return keras.Sequential(
        [
            keras.Input(request.shape),
            layers.Conv2D(64, 11, strides=4, padding="same", activation="relu", name="conv1"),
            layers.MaxPooling2D(3, strides=2, name="pool1"),
            layers.Conv2D(192, 5, padding="same", activation="relu", name="conv2"),
            layers.MaxPooling2D(3, strides=2, name="pool2"),
            layers.Conv2D(384, 3, padding="same", activation="relu", name="conv3"),
            layers.Conv2D(256, 3, padding="same", activation="relu", name="conv4"),
            layers.Conv2D(256, 3, padding="same", activation="relu", name="conv5"),
            layers.MaxPooling2D(3, strides=2, name="pool5"),
            layers.Flatten(name="flatten"),
            layers.Dense(4096, activation="relu", name="dense6"),
            layers.Dense(4096, activation="relu", name="dense7"),
            layers.Dense(request.classes, name="dense8"),
        ],
        name=request.name,
    )
