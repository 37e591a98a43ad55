"""The places in PyTorch at which we watch: a module's call, the backward pass, an update, and a DataLoader.

They are replaced in PyTorch's classes, so no object of the script holds anything of ours, and each is saved
and copied as ever. PyTorch's own hooks do not serve. Global ones slow down every submodule and make
`torch.compile` warn, those of a module are pickled with it, and the compiler traces those of an optimizer.
"""

from __future__ import annotations

import time
from functools import wraps
from threading import get_ident
from typing import TYPE_CHECKING, Any, Callable  # noqa: UP035

import torch
from torch.utils.data.dataloader import DataLoader, _BaseDataLoaderIter

from trainmark.train.hooks.pytorch.compiler import is_tracing, not_compiled, unseen

if TYPE_CHECKING:
    from trainmark.train.hooks.pytorch.watcher import Watcher

    Function = Callable[..., Any]


def patch_pytorch(watcher: Watcher) -> None:
    """Have PyTorch tell the watcher what the script does."""
    _patch_modules(watcher)
    _patch_updates(watcher)
    torch.autograd.backward = _watched_backward(torch.autograd.backward, watcher)
    DataLoader.__iter__ = _watched_iter(DataLoader.__iter__, watcher)
    _BaseDataLoaderIter.__next__ = _watched_next(_BaseDataLoaderIter.__next__, watcher)
    if torch.distributed.is_available():
        _patch_join(watcher)


def _patch_modules(watcher: Watcher) -> None:
    module_class = torch.nn.Module
    if not hasattr(module_class, "_compiled_call_impl"):  # PyTorch 2.0
        module_class._compiled_call_impl = None

    # This takes the place of PyTorch's function, and does not wrap it: a submodule pays for no further frame.
    @wraps(module_class.__call__)
    @not_compiled
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        run = self._call_impl if self._compiled_call_impl is None else self._compiled_call_impl
        if is_tracing() or not watcher.is_listening or get_ident() != watcher.thread:
            return run(*args, **kwargs)
        if watcher.is_inside:
            unseen(watcher.see_submodule, self, args, kwargs)
            return run(*args, **kwargs)
        record, output = unseen(watcher.begin_call, self, args, kwargs), None
        try:
            output = run(*args, **kwargs)
            return output
        finally:
            watcher.is_inside, watcher.is_listening = False, watcher.is_listening_outside
            if record:
                unseen(watcher.end_call, record, output)
            watcher.active_until = time.perf_counter()

    module_class.__call__ = call


def _patch_updates(watcher: Watcher) -> None:
    """Watch `step` of each class of optimizer, which PyTorch wraps when the first of that class is made."""
    wrap_step = torch.optim.Optimizer.profile_hook_step

    def wrap_and_watch_step(step: Function) -> Function:
        watcher.has_optimizer = True
        return _watched_update(wrap_step(step), watcher, place=0)

    torch.optim.Optimizer.profile_hook_step = staticmethod(wrap_and_watch_step)
    # A step whose update is skipped after an overflow is still a step, as it is with a fused optimizer.
    scaler = getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler
    scaler.step = _watched_update(scaler.step, watcher, place=1)


def _patch_join(watcher: Watcher) -> None:
    from torch.distributed.algorithms.join import Join

    leave = Join.__exit__

    @wraps(leave)
    def watched_leave(*args: Any) -> Any:
        return watcher.join_other_ranks(lambda: leave(*args))

    Join.__exit__ = watched_leave


def _watched_update(step: Function, watcher: Watcher, place: int) -> Function:
    """Wrap a function that makes an update, and has the optimizer at that place among its arguments."""

    @wraps(step)
    @not_compiled
    def watched_step(*args: Any, **kwargs: Any) -> Any:
        # Of optimizers that wrap each other, the outermost counts.
        if is_tracing() or not watcher.is_on or watcher.is_updating:
            return step(*args, **kwargs)
        watcher.is_updating = True
        try:
            result = step(*args, **kwargs)
        finally:
            watcher.is_updating = False
        unseen(watcher.end_update, kwargs.get("optimizer") if len(args) <= place else args[place])
        return result

    return watched_step


def _watched_backward(backward: Function, watcher: Watcher) -> Function:
    @wraps(backward)
    @not_compiled
    def watched_backward(*args: Any, **kwargs: Any) -> Any:
        if is_tracing() or not watcher.is_on or watcher.backward:
            return backward(*args, **kwargs)
        # Activation checkpointing calls modules again in here.
        watcher.is_listening = False
        unseen(watcher.begin_backward)
        try:
            result = backward(*args, **kwargs)
        finally:
            record, watcher.backward = watcher.backward, None
            watcher.is_listening = watcher.is_on and not watcher.is_inside
        unseen(watcher.end_backward, record)
        return result

    return watched_backward


def _watched_iter(make_iterator: Function, watcher: Watcher) -> Function:
    @wraps(make_iterator)
    @not_compiled
    def watched_iter(self: Any) -> Any:
        if is_tracing() or not watcher.is_listening or get_ident() != watcher.thread:
            return make_iterator(self)
        record = unseen(watcher.begin_iterator, self)
        watcher.is_listening = False
        try:
            iterator = make_iterator(self)
        finally:
            watcher.is_listening = watcher.is_on
        unseen(watcher.end_iterator, record, iterator)
        return iterator

    return watched_iter


def _watched_next(fetch: Function, watcher: Watcher) -> Function:
    @wraps(fetch)
    @not_compiled
    def watched_next(self: Any) -> Any:
        if is_tracing() or not watcher.is_listening or get_ident() != watcher.thread:
            return fetch(self)
        # A data set may call transforms, which are modules, and even other loaders.
        watcher.is_listening, started = False, time.perf_counter()
        try:
            batch = fetch(self)
        except StopIteration:
            unseen(watcher.see_end_of_batches, self, started)
            raise
        finally:
            watcher.is_listening = watcher.is_on
        unseen(watcher.see_batch, self, started, batch)
        return batch

    return watched_next
