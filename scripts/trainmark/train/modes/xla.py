"""XLA compiles the gradients and the update. Horovod's all-reduce has no XLA kernel, and runs between them."""

import tensorflow as tf

from trainmark.train.learner import Function, leaf_layers
from trainmark.train.modes import BaseEngine


class Engine(BaseEngine):
    def make_step(self) -> Function:
        for layer in leaf_layers(self.learner.model):
            if hasattr(layer, "use_cudnn"):
                layer.use_cudnn = False  # XLA cannot compile cuDNN's recurrent kernels
        return self.traced(self.learner.make_step(self.compile))

    def compile(self, function: Function) -> Function:
        compiled: Function = tf.function(function, jit_compile=True)
        return compiled
