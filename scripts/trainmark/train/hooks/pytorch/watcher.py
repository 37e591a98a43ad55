"""Records what a script does from the end of one step to the end of the next."""

from __future__ import annotations

import time
import weakref
from functools import partial
from threading import get_ident
from typing import Any, Callable  # noqa: UP035

import torch

from trainmark.train.hooks.pytorch.compiler import not_compiled
from trainmark.train.hooks.pytorch.events import Backward, Batch, Call, Event, LoaderStart, Loading, Update
from trainmark.train.hooks.pytorch.loaders import Feed
from trainmark.train.hooks.pytorch.models import SEQUENCE_LAYERS, Model, batch_size_at
from trainmark.train.hooks.pytorch.routine import Routine
from trainmark.train.hooks.pytorch.steps import StepReporter
from trainmark.train.hooks.pytorch.tensors import Input, find_inputs, find_shapes, find_tensors
from trainmark.train.hooks.pytorch.updates import Cycle

# A script that updates its weights by hand is told so after this many backward passes, and not hours later.
_MOST_PASSES_WITHOUT_OPTIMIZER = 200
# A process that only evaluates must not fill the memory.
_MOST_EVENTS = 50_000
# A loop may call hundreds of layers itself. After this many in a pass, those in a plain chain get no record.
_MOST_CALLS_IN_FULL = 8
# What a tensor raises that has no shape or storage, as a nested one or one under `vmap`.
_UNREADABLE = (RuntimeError, TypeError, AttributeError, ValueError, LookupError, ReferenceError)
# It stands for a backward pass of a routine.
_UNRECORDED = Backward(0.0, 0.0)


class Watcher:
    """Takes the calls of patches.py, which also keeps the public attributes."""

    def __init__(self) -> None:
        self.is_on = True
        # Whether to tell us of modules and loaders, now and once the present module has returned.
        self.is_listening = self.is_listening_outside = True
        self.is_inside = self.is_updating = self.has_optimizer = False
        self.backward: Backward | None = None
        self.active_until = 0.0
        # The thread that trains. Others load data, or run the replicas of DataParallel.
        self.thread = get_ident()
        # While the step follows a routine, it has no events.
        self._routine: Routine | None = None
        self._events: list[Event] = []
        self._has_lost_events = self._has_waited = self._is_step_over = False
        # The calls that the next backward pass is taken to reach, since no hook will tell.
        self._unhooked: list[Call] = []
        self._last_call: Call | None = None
        self._calls_in_pass = self._passes = 0
        self._models: dict[int, Model] = {}
        self._feeds: weakref.WeakKeyDictionary[Any, Feed] = weakref.WeakKeyDictionary()
        self._cycle, self._reporter = Cycle(), StepReporter()

    def begin_call(self, module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
        """Note the call of an outermost module, and return its record if it gets one."""
        model = self._models.get(id(module))
        if model is None or model.module() is not module:
            model = self._models[id(module)] = Model(module)
        self.is_inside, self.is_listening = True, False
        if not model.has_weights or torch._C._get_tracing_state():
            return None
        has_gradients, signature = torch.is_grad_enabled(), None
        try:
            if self._calls_in_pass >= _MOST_CALLS_IN_FULL and self._carries_on(model, args, kwargs):
                return None
            signature = (model, module.training, has_gradients, find_shapes(args, kwargs))
        except _UNREADABLE:
            pass
        self._calls_in_pass += has_gradients
        if routine := self._follow_routine(signature):
            if self._calls_in_pass >= _MOST_CALLS_IN_FULL and routine.is_at_chain_before_backward():
                self.is_listening_outside = False
            return None
        call = self._record_call(Call(0.0, model, module.training), signature, has_gradients)
        try:
            call.inputs, call.is_downstream = find_inputs(args, kwargs)
        except _UNREADABLE:
            call.is_unreadable = True
        if model.has_sequence_layers:
            self.is_listening = self.is_on
            self.see_submodule(module, args, kwargs)
        return call

    def see_submodule(self, module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """Learn the batch's size from the first layer that states its layout."""
        if isinstance(module, SEQUENCE_LAYERS) and (call := self._last_call):
            self.is_listening = False
            try:
                call.layer_batch_size = batch_size_at(module, args, kwargs)
            except _UNREADABLE:
                call.is_unreadable = True

    def end_call(self, call: Call, output: Any) -> None:
        """Have the backward pass that reaches this output mark the call as one that trained."""
        try:
            tensors = find_tensors(output)
            if tensors and self._unhooked and self._unhooked[-1] is call:
                self._unhooked.pop()
            results = [tensor for tensor in tensors if tensor.grad_fn is not None]
            for tensor in results:
                # A view loses its node when it is changed in place, and its base does not.
                node = getattr(tensor._base, "grad_fn", None) or tensor.grad_fn
                node.register_prehook(partial(self._mark_as_trained, call))
            call.result_shapes = tuple([tuple(tensor.shape) for tensor in results if tensor.ndim])
            call.result_is_embedding = call.model.is_embedding
            if not results:
                call.outputs = tuple(map(Input, tensors))
        except _UNREADABLE:
            call.is_unreadable = True
        call.end = time.perf_counter()

    def begin_backward(self) -> None:
        self.thread, self._calls_in_pass, self.is_listening_outside = get_ident(), 0, self.is_on
        if self._follow_routine("backward"):
            self.backward = _UNRECORDED
            return
        self.backward = backward = Backward(time.perf_counter(), 0.0)
        backward.accumulates = self._cycle.is_gradient_kept()
        for call in self._unhooked:
            call.backward = backward
        self._unhooked = []
        self._add(backward, "backward")

    def end_backward(self, backward: Backward) -> None:
        self.active_until = backward.end = time.perf_counter()
        if not self._routine:
            self._cycle.note_gradient()
            self._passes += 1
        if self._is_step_over:
            self._end_step()
        elif not self.has_optimizer and self._passes >= _MOST_PASSES_WITHOUT_OPTIMIZER and self._stays_on():
            self._reporter.refuse_without_optimizer(self._passes)

    def end_update(self, optimizer: Any) -> None:
        """Note an update, and report the step if that has ended."""
        if routine := self._follow_routine(id(optimizer)):
            self._is_step_over, self.active_until = routine.place == len(routine.events), time.perf_counter()
        # One more optimizer for the same gradients belongs to the step that has just been reported.
        elif not self._events and self._cycle.is_new(optimizer):
            self._cycle.ends_with(optimizer)
        else:
            self._is_step_over |= self._cycle.ends_with(optimizer)
            # The passes of L-BFGS vary in number, and only their records tell that they had one batch.
            signature = None if isinstance(optimizer, torch.optim.LBFGS) else id(optimizer)
            self._add(Update(time.perf_counter(), id(optimizer)), signature)
        if self._is_step_over and not self.backward:  # an optimizer may run in a hook of the backward pass
            self._end_step()

    def begin_iterator(self, loader: Any) -> LoaderStart:
        waited = self._reporter.wait_for_device()
        event = LoaderStart(time.perf_counter(), 0.0, Feed(loader))
        event.waited = waited
        return event

    def end_iterator(self, event: LoaderStart, iterator: Any) -> None:
        event.end, self._feeds[iterator] = time.perf_counter(), event.feed
        event.feed.iterator = weakref.ref(iterator)
        self._add(event)

    def see_batch(self, iterator: Any, started: float, batch: Any) -> None:
        ended = time.perf_counter()
        if feed := self._feeds.get(iterator):
            try:
                size = feed.count_next(batch)
            except _UNREADABLE:
                size = None
            # Whether a new pass over a loader is for training is known only when the step ends.
            signature = ("batch", size) if feed.is_for_training else None
            if signature:
                self._reporter.add_input(ended - started)
            if self._follow_routine(signature):
                self.active_until = ended
            else:
                event = Batch(started, ended, feed)
                event.size, event.is_reported = size, feed.is_for_training
                self._add(event, signature)

    def see_end_of_batches(self, iterator: Any, started: float) -> None:
        if feed := self._feeds.get(iterator):
            feed.has_ended = True
            self._add(Loading(started, time.perf_counter(), feed))

    def join_other_ranks(self, wait: Callable[[], Any]) -> Any:
        """Wait, in DDP's `join`, for the ranks that have more batches in this epoch."""
        with self._reporter.waiting_for_other_ranks():
            result = wait()
        now = time.perf_counter()
        self._add(Event(now, now))  # the clock has taken the time up to here for a pause already
        return result

    @not_compiled
    def _mark_as_trained(self, call: Call, _gradients: Any) -> None:
        call.backward, call.is_differentiated = call.backward or self.backward, True

    def _record_call(self, call: Call, signature: object, has_gradients: bool) -> Call:
        is_switched = not call.is_in_train_mode and call.model.trains_in_train_mode
        is_unusual = not has_gradients and not self._reporter.evaluations.is_usual(call.model)
        if (is_switched or is_unusual) and not self._has_waited:  # an evaluation may begin
            self._has_waited, call.waited = True, self._reporter.wait_for_device()
        call.start = call.end = time.perf_counter()
        if has_gradients:
            self._unhooked.append(call)
        self._last_call = call
        self._add(call, signature)
        return call

    def _carries_on(self, model: Model, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Tell whether this is one more layer of a chain, and if so keep just the shape that it gets."""
        if len(args) != 1 or kwargs or model.has_sequence_layers or not getattr(args[0], "grad_fn", None):
            return False
        if last := self._last_call:
            last.result_shapes = (args[0].shape,) if args[0].ndim else ()
            last.result_is_embedding, last.begins_chain = False, True
        return True

    def _follow_routine(self, signature: object) -> Routine | None:
        """Return the routine if this is its next event. Otherwise go back to keeping records."""
        routine = self._routine
        if routine and not routine.goes_on_with(signature):
            self._events, self._unhooked = routine.events_so_far(self.active_until)
            self._routine = None
        return self._routine

    def _add(self, event: Event, signature: object = None) -> None:
        self._follow_routine(None)
        events, event.signature = self._events, signature
        events.append(event)
        if len(events) % 100 == 0 and self._stays_on() and len(events) > _MOST_EVENTS:
            middle = slice(_MOST_EVENTS // 4, -_MOST_EVENTS // 4)
            self._has_lost_events |= any(isinstance(each, Backward) for each in events[middle])
            del events[middle], self._unhooked[middle]

    def _end_step(self) -> None:
        self._is_step_over, self._calls_in_pass = False, 0
        if not self._stays_on():
            return
        if routine := self._routine:
            routine.place = 0
            self._reporter.report(routine.work)
        else:
            events, is_complete = self._events, not self._has_lost_events
            self._events, self._unhooked, self._last_call = [], [], None
            self._has_lost_events = self._has_waited = False
            self._routine = self._reporter.end_step(events, is_complete, self._cycle.has_changed)

    def _stays_on(self) -> bool:
        """Stand back for good if something else times this process, and tell whether we still watch."""
        if not self._reporter.is_wanted():
            self.is_on = self.is_listening = self.is_listening_outside = False
        return self.is_on
