"""tf.function: the step is traced once into a graph."""

from trainmark.train.backends.tensorflow.modes import BaseEngine


class Engine(BaseEngine):
    pass
