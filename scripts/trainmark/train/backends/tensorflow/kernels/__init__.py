"""Faster ways to compute what Keras 3 computes, each behind a `tuning` switch.

A module's `replace_in` changes one layer or optimizer, and returns False where it would not be exact.
"""

from __future__ import annotations

import keras

from trainmark.schema.settings import TrainingSettings
from trainmark.train.backends.tensorflow.keras_versions import IS_KERAS_2
from trainmark.train.backends.tensorflow.kernels import batch_norm, lstm, pointwise, updates


def replace_kernels(
    settings: TrainingSettings, model: keras.Model, optimizer: keras.Optimizer
) -> dict[str, str]:
    """Put the faster kernels into a built model. Return each switch that changed something, and what."""
    if IS_KERAS_2:
        return {}
    by_switch = {"fused_batch_norm": batch_norm}
    if not settings.on_gpu:  # where cuDNN has kernels of its own
        by_switch |= {"matmul_conv": pointwise, "fused_lstm": lstm}
    replaced = {}
    for switch, kernel in by_switch.items():
        if settings.is_tuned(switch) and (count := sum(map(kernel.replace_in, model._flatten_layers()))):
            replaced[switch] = f"in {count} of the model's layers"
    inner = getattr(optimizer, "inner_optimizer", optimizer)
    is_float32 = all(weight.dtype == "float32" for weight in model.trainable_weights)
    if settings.is_tuned("fused_optimizer") and is_float32 and updates.replace_in(inner):
        replaced["fused_optimizer"] = "one kernel for each weight's update"
    return replaced
