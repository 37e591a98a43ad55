"""Variables on server processes, steps on worker processes, and this process as their coordinator.

Workers do not wait for each other: each applies its gradients as soon as it has them.
"""

import json
import os
import re
import threading
from contextlib import AbstractContextManager

import tensorflow as tf

from trainmark.schema.settings import TrainingSettings
from trainmark.train.backends.tensorflow.strategies import BaseStrategy
from trainmark.train.backends.tensorflow.strategies.distribute import CentralVariables

_PROBES = 20


class Strategy(CentralVariables):
    transport = "grpc"

    def __init__(self, settings: TrainingSettings) -> None:
        self.gpus_per_worker: int = settings.strategy_args.gpus_per_worker
        super().__init__(settings)
        self.size = len(self.devices)
        self._hosts = json.loads(os.environ["TRAINMARK_WORKER_HOSTS"])
        gpus = self.gpus_per_worker if settings.on_gpu else 0
        cluster = tf.train.ClusterSpec(json.loads(os.environ["TF_CONFIG"])["cluster"])
        resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
            cluster, task_type="chief", task_id=0, num_accelerators={"GPU": gpus}, rpc_layer="grpc"
        )
        self.distribution = tf.distribute.ParameterServerStrategy(resolver)
        self.coordinator = tf.distribute.experimental.coordinator.ClusterCoordinator(self.distribution)

    def claim_devices(self, count: int = 1) -> list[str]:
        return [
            f"/job:worker/task:{task}/device:{self.settings.device.upper()}:{index}"
            for task in range(self.settings.workers)
            for index in range(self.gpus_per_worker)
        ]

    @property
    def variable_devices(self) -> list[str]:
        return ["/job:ps/device:CPU:0"] * len(self.devices)

    def computing_devices(self) -> list[str]:
        """Schedule work until every worker has had some, and return the devices that did it."""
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


def serve(settings: TrainingSettings) -> None:
    """Run a worker or server process until the runner ends it."""
    config = json.loads(os.environ["TF_CONFIG"])
    role = config["task"]["type"]
    gpus = settings.strategy_args.gpus_per_worker if settings.on_gpu and role != "ps" else 0
    if gpus:
        BaseStrategy(settings).claim_devices(gpus)
    tf.distribute.Server(config["cluster"], role, config["task"]["index"], protocol="grpc")
    threading.Event().wait()
