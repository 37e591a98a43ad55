"""The optimizer, with its schedule and loss scaling."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

import keras
import tensorflow as tf

from trainmark.schema.settings import TrainingSettings

_OPTIMIZERS = {
    "sgd": keras.optimizers.SGD,
    "momentum": partial(keras.optimizers.SGD, momentum=0.9),
    "adagrad": keras.optimizers.Adagrad,
    "adam": keras.optimizers.Adam,
    "rmsprop": keras.optimizers.RMSprop,
}
_RAMP_STEPS_WITHOUT_EPOCHS = 100
_SCHEDULED_EPOCHS = 1000


@dataclass(eq=False)
class Schedule(keras.optimizers.schedules.LearningRateSchedule):
    """Rises from `base` to `scale` times that over the first epoch (Goyal et al., 2017), then decays."""

    base: float
    scale: int
    steps_per_epoch: int
    factor_by_epoch: list[float]

    def __post_init__(self) -> None:
        self._factors = tf.constant(self.factor_by_epoch, tf.float32)

    @property
    def ramp_steps(self) -> int:
        return self.steps_per_epoch or _RAMP_STEPS_WITHOUT_EPOCHS

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        done = tf.cast(step, tf.float32) / self.ramp_steps
        epoch = tf.minimum(tf.cast(step, tf.int32) // self.ramp_steps, len(self.factor_by_epoch) - 1)
        return self.base * (1 + (self.scale - 1) * tf.minimum(done, 1)) * tf.gather(self._factors, epoch)

    def __str__(self) -> str:
        ramp = f", rising to {self.base * self.scale:g} over {self.ramp_steps} steps"
        return f"{self.base:g}{ramp if self.scale > 1 else ''}"


def make_schedule(settings: TrainingSettings, workers: int, steps_per_epoch: int) -> Schedule:
    # Only under weak scaling does the global batch grow, and only on real data does that matter.
    scaled = not settings.global_batch_size and not settings.is_synthetic
    if not settings.strategy_facts.synchronous:
        # Each worker makes an update of its own, from its own batch.
        workers, steps_per_epoch = workers // settings.workers, steps_per_epoch * settings.workers
    decay = settings.model_facts.recipe.decay
    factors = [decay(epoch) for epoch in range(_SCHEDULED_EPOCHS)] if decay and steps_per_epoch else [1.0]
    return Schedule(settings.learning_rate, workers if scaled else 1, steps_per_epoch, factors)


def make_optimizer(settings: TrainingSettings, schedule: Schedule) -> keras.Optimizer:
    constant = schedule.scale == 1 and schedule.factor_by_epoch == [1.0]
    clip_norm = settings.model_facts.recipe.clip_norm
    optimizer = _OPTIMIZERS[settings.optimizer](
        schedule.base if constant else schedule,
        global_clipnorm=clip_norm,
        **settings.optimizer_args,
    )
    # Under tf.distribute, Keras would add up the replicas' gradients. Ours are averaged already.
    optimizer._all_reduce_sum_gradients = lambda pairs: pairs
    return (
        keras.optimizers.LossScaleOptimizer(optimizer) if settings.precision == "mixed_float16" else optimizer
    )


def replaced_optimizer(model: keras.Model, settings: TrainingSettings) -> tuple[str, float] | None:
    """The one that the user's model was compiled with, unless ours is the same."""
    if (own := getattr(model, "optimizer", None)) is None:
        return None
    own = getattr(own, "inner_optimizer", own)
    rate = float(own.learning_rate)
    ours = _OPTIMIZERS[settings.optimizer](rate).get_config()
    is_same = all(value == own.get_config().get(key) for key, value in ours.items() if key != "name")
    if is_same and math.isclose(rate, settings.learning_rate, rel_tol=1e-6):
        return None
    name = "momentum" if type(own) is keras.optimizers.SGD and own.momentum else type(own).__name__.lower()
    return name, rate
