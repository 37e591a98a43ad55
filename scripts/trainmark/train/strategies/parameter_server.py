"""Variables on server processes, steps on worker processes, and this process as their coordinator.

Workers do not wait for each other: each applies its gradients as soon as it has them.
"""

import json
import os
import re
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager

import tensorflow as tf

from trainmark.schema.catalog import Settings, strategy_args
from trainmark.train.feeds import Feed, side_by_side
from trainmark.train.learner import Learner, StepMaker, as_is
from trainmark.train.modes import BaseEngine
from trainmark.train.strategies import BaseStrategy
from trainmark.train.strategies.distribute import CentralVariables

_PROBES = 20
_coordination = tf.distribute.experimental.coordinator


class Scheduling(BaseEngine):
    """A step is as many updates as there are workers, each by whichever of them is free."""

    def __init__(self, learner: Learner, feed: Feed, step: StepMaker | None = None) -> None:
        self.learner, self.feed = learner, feed
        strategy = learner.strategy
        assert isinstance(strategy, Strategy)
        self._strategy, update = strategy, (step or learner.make_step)(as_is)
        self.step = tf.function(lambda batches: update(*next(batches)))

    def read_from(self, choose: Callable[[Feed], tf.data.Dataset]) -> None:
        parts, each = self.feed.parts or [self.feed], self._strategy.gpus_per_worker
        iterators = []
        for first in range(0, len(parts), each):
            with self._strategy.input_scope(first):
                iterators.append(iter(choose(side_by_side(parts[first : first + each]))))
        # TensorFlow's own way runs one traced pipeline on all workers, which could not be disjoint shards.
        self._iterators = _coordination.PerWorkerValues([])
        self._iterators._values = tuple(iterators)

    def run(self, steps: int, on_ready: Callable[[], None], after_step: Callable[[], None]) -> None:
        on_ready()
        for _ in range(steps * self._strategy.settings["workers"]):
            self._strategy.coordinator.schedule(self.step, args=(self._iterators,))
        self._strategy.coordinator.join()


class Strategy(CentralVariables):
    engine = Scheduling

    def __init__(self, settings: Settings) -> None:
        self.gpus_per_worker: int = strategy_args(settings)["gpus_per_worker"]
        super().__init__(settings)
        self.size = len(self.devices)
        self._hosts = json.loads(os.environ["TRAINMARK_WORKER_HOSTS"])
        gpus = self.gpus_per_worker if settings["device"] == "gpu" else 0
        cluster = tf.train.ClusterSpec(json.loads(os.environ["TF_CONFIG"])["cluster"])
        resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
            cluster, task_type="chief", task_id=0, num_accelerators={"GPU": gpus}, rpc_layer="grpc"
        )
        self.distribution = tf.distribute.ParameterServerStrategy(resolver)
        self.coordinator = _coordination.ClusterCoordinator(self.distribution)

    def claim_devices(self, count: int = 1) -> list[str]:
        return [
            f"/job:worker/task:{task}/device:{self.settings['device'].upper()}:{index}"
            for task in range(self.settings["workers"])
            for index in range(self.gpus_per_worker)
        ]

    @property
    def variable_devices(self) -> list[str]:
        return ["/job:ps/device:CPU:0"] * len(self.devices)

    def computing_devices(self) -> list[str]:
        """Schedules work until every worker has had some, which takes a few rounds."""
        nothing = (0,) * self.gpus_per_worker
        probe = tf.function(lambda: self.run(lambda *_: tf.random.uniform([]), nothing, nothing))
        seen: set[str] = set()
        for _ in range(_PROBES * len(self.devices)):
            results = [self.coordinator.schedule(probe) for _ in self.devices]
            self.coordinator.join()
            # get() and fetch() would copy the tensors here first.
            seen |= {tensor.device for result in results for tensor in result._values}
            if len(seen) >= len(self.devices):
                break
        return sorted(seen, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])

    def host_of(self, replica: int) -> str:
        return str(self._hosts[replica // self.gpus_per_worker])

    def input_scope(self, replica: int) -> AbstractContextManager[object]:
        on_worker: AbstractContextManager[object]
        on_worker = tf.device(f"/job:worker/task:{replica // self.gpus_per_worker}/device:CPU:0")
        return on_worker


def serve(settings: Settings) -> None:
    """The whole life of a worker or server process. The runner ends it."""
    config = json.loads(os.environ["TF_CONFIG"])
    role = config["task"]["type"]
    gpus = strategy_args(settings)["gpus_per_worker"] if settings["device"] == "gpu" and role != "ps" else 0
    if gpus:
        BaseStrategy(settings).claim_devices(gpus)
    tf.distribute.Server(config["cluster"], role, config["task"]["index"], protocol="grpc")
    threading.Event().wait()
