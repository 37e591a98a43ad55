"""tf.function: the step is traced once into a graph."""

import tensorflow as tf

from trainmark.train.modes import Step


def compile_step(step: Step) -> Step:
    compiled: Step = tf.function(step, autograph=False)
    return compiled
