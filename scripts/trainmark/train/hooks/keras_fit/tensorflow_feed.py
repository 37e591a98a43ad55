"""Sees the batches that Keras takes from a tf.data iterator, also where it does so inside a graph.

The iterator's class is wrapped, since `tf.function` makes a new iterator for each trace. A graph puts the
shapes into a queue on the CPU, so that reading them waits for no GPU. The pipeline itself stays as it is.
"""

from __future__ import annotations

import sys
import threading
from functools import lru_cache, wraps
from time import perf_counter
from typing import Any, Callable  # noqa: UP035

from trainmark.train.hooks.keras_fit.batches import Array, arrays_in, leaves_of, type_name
from trainmark.train.hooks.keras_fit.feeds import Feed

_FETCHING_METHODS = ("__next__", "get_next", "get_next_as_optional")
_QUEUE_CAPACITY = 2**30

# The feed that is open, by the id of its thread.
_open: dict[int, TensorFlowFeed] = {}
# The arrays of each fetch that was traced. The axes in their shapes stand for those that the graph reports.
_layouts: list[list[list[Array]]] = []


def is_tensorflow_iterator(data: object) -> bool:
    tf = sys.modules.get("tensorflow")
    return tf is not None and isinstance(data, (tf.data.Iterator, tf.distribute.DistributedIterator))


class TensorFlowFeed(Feed):
    def __init__(self, strategy: Any) -> None:
        super().__init__()
        self._tf: Any = sys.modules["tensorflow"]
        self._strategy, self._iterator = strategy, None

    def open(self, data: Any) -> Any:
        _wrap_methods(data.__class__)
        if _layouts:
            self._queued_rows()  # `train_on_batch` runs the same graph
        self._iterator, _open[threading.get_ident()] = data, self
        return data

    def close(self) -> None:
        _open.clear()
        for index, *axes in self._queued_rows() if _layouts else []:
            sizes, self.seconds = iter(axes), None
            self.batches.append(
                [
                    [array._replace(shape=tuple(next(sizes) for _ in array.shape)) for array in replica]
                    for replica in _layouts[index]
                ]
            )

    def fetch(self, method: Callable[[Any], Any], iterator: Any) -> Any:
        """Call a method of an iterator, and note the batch that it returns."""
        tf, since = self._tf, perf_counter()
        is_eager, result = tf.executing_eagerly(), method(iterator)
        is_optional = isinstance(result, tf.experimental.Optional) or hasattr(result, "has_value")
        if not is_eager:
            if is_optional:
                tf.cond(result.has_value(), lambda: self._note_in_graph(result.get_value()), lambda: False)
            else:
                self._note_in_graph(result)
        elif iterator is self._iterator:
            self.add_wait(since)
            if is_optional:  # Keras unpacks it anyway, and to do that twice would take time
                return _WatchedOptional(result, self._note)
            self._note(result)
        return result

    def _note(self, batch: object) -> None:
        self.batches.append([arrays_in(part) for part in self._by_replica(batch)])

    def _note_in_graph(self, batch: object) -> bool:
        row, layout = [len(_layouts)], []
        for part in self._by_replica(batch):
            arrays = []
            for name, is_input, leaf in leaves_of(part):
                axes = self._axes_in_graph(leaf)
                arrays.append(Array(name, is_input, type_name(leaf), (0,) * len(axes)))
                row += axes
            layout.append(arrays)
        _layouts.append(layout)
        with self._tf.device("/cpu:0"):
            _queue().enqueue([self._tf.stack(row)])
        return True

    def _axes_in_graph(self, leaf: Any) -> list[Any]:
        tf = self._tf
        if isinstance(leaf, tf.RaggedTensor):
            return [leaf.nrows(tf.int32)]
        shape = tf.shape(leaf)
        if leaf.shape.rank is None:  # as from tf.numpy_function; a scalar counts as no samples
            return [tf.concat([shape, [0]], 0)[0]]
        return list(tf.unstack(shape, leaf.shape.rank)) if leaf.shape.rank else []

    def _by_replica(self, batch: object) -> Any:
        is_distributed = isinstance(self._iterator, self._tf.distribute.DistributedIterator)
        return self._strategy.experimental_local_results(batch) if is_distributed else [batch]

    def _queued_rows(self) -> list[list[int]]:
        queue = _queue()
        count = int(queue.size())
        return list(queue.dequeue_many(count).numpy().tolist()) if count else []


class _WatchedOptional:
    def __init__(self, optional: Any, note: Callable[[object], None]) -> None:
        self._optional, self._note = optional, note

    def __getattr__(self, name: str) -> Any:
        return getattr(self._optional, name)

    def get_value(self) -> object:
        batch = self._optional.get_value()
        self._note(batch)
        return batch


@lru_cache
def _queue() -> Any:
    """Return the queue. Each row has the index of a layout, and then the axes of its arrays."""
    tf: Any = sys.modules["tensorflow"]
    with tf.init_scope(), tf.device("/cpu:0"):
        return tf.queue.PaddingFIFOQueue(_QUEUE_CAPACITY, [tf.int32], [[None]])


@lru_cache
def _wrap_methods(iterator_class: type) -> None:
    for name in _FETCHING_METHODS:
        setattr(iterator_class, name, _watched(getattr(iterator_class, name)))


def _watched(method: Callable[..., Any]) -> Any:
    @wraps(method)
    def watched(iterator: Any, *args: object, **kwargs: object) -> Any:
        thread = threading.get_ident()
        if not (feed := _open.pop(thread, None)):  # taken out, since these methods call each other
            return method(iterator, *args, **kwargs)
        try:
            return feed.fetch(lambda each: method(each, *args, **kwargs), iterator)
        finally:
            _open[thread] = feed

    return sys.modules["tensorflow"].autograph.experimental.do_not_convert(watched)
