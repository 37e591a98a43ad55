"""The engine under a parameter server, whatever the mode. Its coordinator hands the steps to the workers."""

from collections.abc import Callable

import tensorflow as tf

from trainmark.train.backends.tensorflow.feeds import Feed, combine_replica_feeds
from trainmark.train.backends.tensorflow.learner import Learner, StepMaker, uncompiled
from trainmark.train.backends.tensorflow.modes import BaseEngine
from trainmark.train.backends.tensorflow.strategies.parameter_server import Strategy


class Engine(BaseEngine):
    """A step is as many updates as there are workers, each by whichever of them is free."""

    def __init__(self, learner: Learner, feed: Feed, step: StepMaker | None = None) -> None:
        self.learner, self.feed = learner, feed
        strategy = learner.strategy
        assert isinstance(strategy, Strategy)
        self._strategy, update = strategy, (step or learner.make_step)(uncompiled)
        self.step = self.as_graph(lambda batches: update(*next(batches)))

    def synchronize(self) -> None:
        """Do nothing, since the devices are the workers', and `run` has waited for them."""

    def read_from(self, choose: Callable[[Feed], tf.data.Dataset]) -> None:
        parts, each = self.feed.parts or [self.feed], self._strategy.gpus_per_worker
        iterators = []
        for first in range(0, len(parts), each):
            with self._strategy.input_scope(first):
                iterators.append(iter(choose(combine_replica_feeds(parts[first : first + each]))))
        # TensorFlow's own way runs one traced pipeline on all workers, which could not be disjoint shards.
        self._iterators = tf.distribute.experimental.coordinator.PerWorkerValues([])
        self._iterators._values = tuple(iterators)

    def run(self, steps: int, on_ready: Callable[[], None], after_step: Callable[[], None]) -> None:
        on_ready()
        for _ in range(steps * self._strategy.settings.workers):
            self._strategy.coordinator.schedule(self.step, args=(self._iterators,))
        self._strategy.coordinator.join()
