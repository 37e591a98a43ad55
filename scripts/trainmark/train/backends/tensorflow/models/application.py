"""Any model of keras.applications, with random weights."""

import keras

from trainmark.train.backends.shared.workload import ModelRequest


def build(request: ModelRequest) -> keras.Model:
    factory = getattr(keras.applications, request.name)
    return factory(
        weights=None, input_shape=request.shape, classes=request.classes, classifier_activation=None
    )
