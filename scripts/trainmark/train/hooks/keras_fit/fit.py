"""Turns the events of one call of `fit` into steps of the clock.

An execution is one call of `train_function`. It trains on up to `steps_per_execution` batches, and with
gradient accumulation only every few of those update the weights.
"""

from __future__ import annotations

import math
import os
import sys
from functools import lru_cache
from time import perf_counter
from typing import Any
from weakref import ref

from trainmark.train.hooks import driver
from trainmark.train.hooks.keras_fit.batches import Array, samples_in, shapes_of, tokens_in, total
from trainmark.train.hooks.keras_fit.feeds import Feed
from trainmark.train.hooks.keras_fit.tensorflow_feed import TensorFlowFeed, is_tensorflow_iterator
from trainmark.train.pacing import timed
from trainmark.train.pacing.clock import Clock
from trainmark.train.pacing.user_frameworks import world_size

# The batches since the last update, which a later epoch or `fit` completes. See `Feed.batches`.
_accumulated: list[list[list[Array]]] = []
# The functions that have trained so far. Each `compile` makes a new one.
_known_functions: set[ref[Any]] = set()


@lru_cache
def _clock(_process: int) -> Clock:
    return Clock()


class Fit:
    def __init__(self, model: Any, keras: Any) -> None:
        self._model, self._keras = model, keras
        self._callbacks: Any = None
        self._clock: Clock | None = None
        self._batches_per_update = self._batches_per_execution = 1
        self._has_embedding: bool | None = None
        self._sees_own_batch = True
        self._waits_since = self._waited = 0.0
        # What the latest execution trained on, until that has been counted.
        self._trained: Feed | None = None

    def is_steered_by(self, callbacks: Any, event: str) -> bool:
        """Tell whether these are the callbacks of this `fit`, and not of a call that one of them makes."""
        if self._callbacks is None and event == "on_train_begin":
            self._callbacks = callbacks
        return callbacks is self._callbacks

    def begin_epoch(self) -> None:
        if timed.is_in_use() or not driver.claim("keras"):
            self._clock = None
            return
        model, self._clock = self._model, _clock(os.getpid())
        self._batches_per_update = _batches_per_update(model.optimizer)
        self._batches_per_execution = _batches_per_execution(model)
        self._sees_own_batch = not self._shares_batches()
        if getattr(model, "_cluster_coordinator", None):
            self._refuse("they run on the workers of a ParameterServerStrategy")
        if getattr(model, "autotune_steps_per_execution", False):
            self._refuse("Keras varies steps_per_execution")
        if self._batches_per_execution > 1 and self._keras.backend.backend() == "jax":
            self._refuse("JAX runs several of them as one")
        self._clock.begin_epoch(self._steps_in_an_epoch())
        if not self._clock.start():
            self._clock.end_program()
        self._waits_since = perf_counter()

    def end_epoch(self) -> None:
        if self._clock:
            self.end_execution()  # the callbacks hear nothing of one in which the data ran out
            self._clock.end_epoch()

    def end_execution(self) -> None:
        """Count the latest execution. Its callbacks have run by now, and so are part of its step."""
        feed, self._trained = self._trained, None
        if feed and self._clock:
            self._count(feed, self._clock)
        self._waits_since = perf_counter()

    def end_wait_for_batch(self) -> None:
        """On PyTorch, Keras fetches a batch before it tells the callbacks."""
        self._waited = perf_counter() - self._waits_since

    def watch_next_execution(self) -> None:
        """Stand in for `train_function` for one call, so that a callback never finds the model changed."""
        attributes, clock = vars(self._model), self._clock
        if not clock or timed.is_in_use() or not (train_function := attributes.get("train_function")):
            return
        if _known_functions and ref(train_function) not in _known_functions:
            _accumulated.clear()
            clock.restart()  # this is another model, which must compile and warm up first
        _known_functions.add(ref(train_function))

        def execute(*arguments: Any) -> object:
            attributes["train_function"] = train_function
            *state, data = arguments
            is_from_tensorflow = is_tensorflow_iterator(data)
            feed = TensorFlowFeed(self._model.distribute_strategy) if is_from_tensorflow else Feed()
            try:
                logs = train_function(*state, feed.open(data))
            finally:
                feed.close()
                self._trained = feed if feed.batches else None
            self._trained = feed
            return logs

        attributes["train_function"] = execute

    def _count(self, feed: Feed, clock: Clock) -> None:
        if 0 < len(feed.batches) <= self._batches_per_execution:
            _accumulated.extend(feed.batches)
        elif self._batches_per_execution == 1:
            _accumulated.append([[]])  # one batch, of which nothing is known
        else:
            self._refuse("its batches cannot be seen under steps_per_execution")
        if feed.batches and feed.seconds is not None:
            clock.add_input(self._waited + feed.seconds)
        updates, rest = divmod(len(_accumulated), self._batches_per_update)
        if rest:
            return
        parts = [arrays for batch in _accumulated for arrays in batch]
        _accumulated.clear()
        samples = total(map(samples_in, parts)) if self._sees_own_batch else None
        tokens = total(map(tokens_in, parts)) if samples and self._embeds_tokens() else None
        if not clock.end_step(samples, tokens, shapes_of(parts), updates=updates):
            clock.end_program()

    def _steps_in_an_epoch(self) -> int:
        """Return how often an epoch ends a step of the clock, or 0 if that is not known."""
        batches = (getattr(self._callbacks, "params", None) or {}).get("steps") or 0
        fewer, more = sorted([self._batches_per_update, self._batches_per_execution])
        is_regular = not (batches % self._batches_per_update or more % fewer)
        return math.ceil(batches / more) if is_regular else 0

    def _embeds_tokens(self) -> bool:
        if self._has_embedding is None:  # asked after the first step, which may build the layers
            layers = self._model._flatten_layers()
            self._has_embedding = any(isinstance(each, self._keras.layers.Embedding) for each in layers)
        return self._has_embedding

    def _shares_batches(self) -> bool:
        """Tell whether a batch may be that of several processes, as under `keras.distribution`."""
        distribution = getattr(getattr(self._keras, "distribution", None), "distribution", lambda: None)()
        jax = sys.modules.get("jax")
        return bool(distribution) and (world_size() > 1 or (jax is not None and jax.process_count() > 1))

    def _refuse(self, reason: str) -> None:
        assert self._clock
        self._clock.refuse("keras_steps_unseen", reason=reason)


def _batches_per_execution(model: Any) -> int:
    variable = getattr(model, "_steps_per_execution", None)  # only Keras 2 has it
    return int(model.steps_per_execution or 1) if variable is None else int(variable.numpy())


def _batches_per_update(optimizer: Any) -> int:
    """Return the batches whose gradients Keras or Horovod accumulates. A loss scaler wraps the optimizer."""
    if optimizer is None:
        return 1
    own = getattr(optimizer, "gradient_accumulation_steps", None) or getattr(
        getattr(optimizer, "_agg_helper", None), "backward_passes_per_step", None
    )
    return int(own or _batches_per_update(getattr(optimizer, "inner_optimizer", None)))
