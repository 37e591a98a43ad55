"""A mode is a module with `compile_step(step)`, which decides how the one training step is executed."""

from collections.abc import Callable

import tensorflow as tf

# Images and labels -> the batch's mean loss and accuracy.
Step = Callable[[tf.Tensor, tf.Tensor], tuple[tf.Tensor, tf.Tensor]]
