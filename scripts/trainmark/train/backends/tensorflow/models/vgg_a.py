"""VGG configuration A (Simonyan and Zisserman, 2014), without dropout."""

import keras
from keras import layers

from trainmark.train.backends.shared.architectures import VGG_A_STAGES
from trainmark.train.backends.shared.workload import ModelRequest


def build(request: ModelRequest) -> keras.Model:
    stack = [keras.Input(request.shape)]
    for filters, depth in VGG_A_STAGES:
        stack += [layers.Conv2D(filters, 3, padding="same", activation="relu") for _ in range(depth)]
        stack.append(layers.MaxPooling2D())
    stack += [layers.Flatten(), *(layers.Dense(4096, activation="relu") for _ in range(2))]
    return keras.Sequential([*stack, layers.Dense(request.classes)], name=request.name)
