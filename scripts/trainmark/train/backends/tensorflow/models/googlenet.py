"""GoogLeNet (Szegedy et al., 2014), without auxiliary heads, normalisation or dropout."""

from __future__ import annotations

import keras
from keras import layers

from trainmark.train.backends.shared.architectures import GOOGLENET_STAGES
from trainmark.train.backends.shared.workload import ModelRequest


def build(request: ModelRequest) -> keras.Model:
    images = keras.Input(request.shape)
    x = _conv(_conv(_pool(_conv(images, 64, 7, strides=2), strides=2), 64, 1), 192, 3)
    for blocks in GOOGLENET_STAGES:
        x = _pool(x, strides=2)
        for one, before_three, three, before_five, five, projection in blocks:
            branches = [
                _conv(x, one, 1),
                _conv(_conv(x, before_three, 1), three, 3),
                _conv(_conv(x, before_five, 1), five, 5),
                _conv(_pool(x, strides=1), projection, 1),
            ]
            x = layers.Concatenate()(branches)
    return keras.Model(
        images, layers.Dense(request.classes)(layers.GlobalAveragePooling2D()(x)), name=request.name
    )


def _conv(x: keras.KerasTensor, filters: int, size: int, strides: int = 1) -> keras.KerasTensor:
    return layers.Conv2D(filters, size, strides, padding="same", activation="relu")(x)


def _pool(x: keras.KerasTensor, strides: int) -> keras.KerasTensor:
    return layers.MaxPooling2D(3, strides, padding="same")(x)
