"""The step is built once into a tf.Graph, and a Session runs it.

A session has variables of its own. The learner's values move into them for a run of steps, and back for
anything else, so the model is built once, keeps the weights that it came with, and is never held twice.
"""

from collections.abc import Callable

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from trainmark.train.backends.tensorflow.feeds import Feed
from trainmark.train.backends.tensorflow.keras_versions import tf_variables
from trainmark.train.backends.tensorflow.learner import Learner, StepMaker
from trainmark.train.backends.tensorflow.modes import BaseEngine

v1 = tf.compat.v1
_GROUPS = 3


class Engine(BaseEngine):
    def __init__(self, learner: Learner, feed: Feed, step: StepMaker | None = None) -> None:
        super().__init__(learner, feed, step)
        traced = self.step.get_concrete_function()  # type: ignore[attr-defined]
        constants = [None if x.dtype == tf.resource else x.numpy() for x in traced.captured_inputs]
        specs = tf.nest.flatten(self.signature)
        # A fused update reaches its variables by their handles, which the trace does not count as a use.
        used = [*traced.variables, *tf_variables(learner.optimizer.variables)]
        copies: dict[int, tf.Variable] = {}
        for copy in (copy for each in used for copy in _plain_variables(each)):
            copies.setdefault(id(copy.handle), copy)  # tf.distribute can wrap one variable in another
        with tf.Graph().as_default() as graph:
            self._slots = [(variable, _Slot(variable)) for variable in copies.values()]
            handles = {id(variable.handle): slot.variable.handle for variable, slot in self._slots}
            captures = zip(traced.captured_inputs, constants, strict=True)
            traced.set_external_captures(
                [handles[id(x)] if c is None else tf.constant(c) for x, c in captures]
            )
            # Synthetic data stay on the device; real batches are fed.
            resident = [_Slot(tensor) for tensor in tf.nest.flatten(feed.constant or ())]
            fed = [v1.placeholder(spec.dtype, spec.shape) for spec in specs if not feed.constant]
            batch = [slot.value for slot in resident] + fed
            traced(*tf.nest.pack_sequence_as(self.signature, batch))
            train = graph.get_operations()[-1]  # the call, which has no output to fetch
        self._session = v1.Session(graph=graph, config=_session_config())
        self._train = self._session.make_callable(train, feed_list=fed)
        self._totals = next(slot for variable, slot in self._slots if variable is learner.totals)
        # A call for each would take minutes to prepare, and one for all would hold the model twice.
        self._groups = [self._slots[first::_GROUPS] for first in range(min(_GROUPS, len(self._slots)))]
        self._holds_variables = False
        for slot, tensor in zip(resident, tf.nest.flatten(feed.constant or ()), strict=True):
            slot.write(self._session, tensor.numpy())
        self.step = self._step_in_session

    def _step_in_session(self, *batch: object) -> None:
        self._train(*([] if self.feed.constant else map(np.asarray, tf.nest.flatten(batch))))

    def run(self, steps: int, on_ready: Callable[[], None], after_step: Callable[[], None]) -> None:
        if not self._holds_variables:
            for group in self._groups:
                values = {slot.new_value: variable.numpy() for variable, slot in group}
                self._session.run([slot.variable.initializer for _, slot in group], values)
                for variable, _ in group:
                    _overwrite(variable, tf.zeros(0, variable.dtype))
            self._holds_variables = True
        super().run(steps, on_ready, after_step)

    def take_totals(self) -> NDArray[np.float64]:
        totals: NDArray[np.float64] = self._session.run(self._totals.value)
        self._totals.write(self._session, np.zeros_like(totals))
        return totals

    def release(self) -> None:
        if self._holds_variables:
            for group in self._groups:
                values = self._session.run([slot.value for _, slot in group])
                for (variable, _), value in zip(group, values, strict=True):
                    _overwrite(variable, tf.constant(value))
                self._session.run([slot.clear for _, slot in group])
            self._holds_variables = False


class _Slot:
    """A variable of the session."""

    def __init__(self, like: tf.Variable | tf.Tensor) -> None:
        with tf.device(like.device):
            self.new_value = v1.placeholder(like.dtype, like.shape)
            self.variable = tf.Variable(self.new_value, trainable=False)
            self.value = self.variable.read_value()
            self.clear = tf.raw_ops.DestroyResourceOp(resource=self.variable.handle)

    def write(self, session: tf.compat.v1.Session, value: object) -> None:
        session.run(self.variable.initializer, {self.new_value: value})


def _plain_variables(variable: tf.Variable) -> list[tf.Variable]:
    """Return the variables that lie behind one of tf.distribute."""
    return list(variable.values) if isinstance(variable, tf.distribute.DistributedValues) else [variable]


def _overwrite(variable: tf.Variable, value: tf.Tensor) -> None:
    """Assign a value of any shape, which unlike `assign` can free the memory."""
    tf.raw_ops.AssignVariableOp(resource=variable.handle, value=value)


def _session_config() -> tf.compat.v1.ConfigProto:
    return v1.ConfigProto(
        device_count={"CPU": len(tf.config.list_logical_devices("CPU"))},
        allow_soft_placement=True,
        gpu_options=v1.GPUOptions(allow_growth=True),
    )
