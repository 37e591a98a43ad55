"""tf.function: the step is traced once into a graph."""

from trainmark.train.modes import BaseEngine


class Engine(BaseEngine):
    pass
