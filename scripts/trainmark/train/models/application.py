"""Any model of keras.applications, with random weights."""

import keras


def build(name: str, shape: tuple[int, int, int], classes: int) -> keras.Model:
    factory = getattr(keras.applications, name)
    return factory(weights=None, input_shape=shape, classes=classes, classifier_activation=None)
