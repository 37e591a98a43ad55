"""The 20-layer CIFAR ResNet (He et al., 2015), with projections where the shape changes."""

from __future__ import annotations

import keras
from keras import layers

from trainmark.train.backends.shared.architectures import RESNET20_STAGES
from trainmark.train.backends.shared.workload import ModelRequest


def build(request: ModelRequest) -> keras.Model:
    images = keras.Input(request.shape)
    x = layers.ReLU()(_normalised_conv(images, 16, 3, strides=1))
    for filters, blocks in RESNET20_STAGES:
        for _ in range(blocks):
            strides = 1 if x.shape[-1] == filters else 2
            shortcut = x if strides == 1 else _normalised_conv(x, filters, 1, strides)
            x = layers.ReLU()(_normalised_conv(x, filters, 3, strides))
            x = layers.ReLU()(layers.Add()([shortcut, _normalised_conv(x, filters, 3, strides=1)]))
    return keras.Model(
        images, layers.Dense(request.classes)(layers.GlobalAveragePooling2D()(x)), name=request.name
    )


def _normalised_conv(x: keras.KerasTensor, filters: int, size: int, strides: int) -> keras.KerasTensor:
    conv = layers.Conv2D(
        filters, size, strides, padding="same", use_bias=False, kernel_initializer="he_normal"
    )
    return layers.BatchNormalization(momentum=0.9)(conv(x))
