"""Runs the profiler of the PyTorch that the program has imported, and returns its events as plain values.

Users' interpreters import this, so it keeps to the standard library of Python 3.8.
"""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from trainmark.train.profiling.timeline import MODEL_CALL, Event


def has_own_profiler() -> bool:
    """Tell whether the program holds a profiler. One with a schedule may be idle now, and start later."""
    torch = sys.modules["torch"]
    # A stopped one of the lower kind is harmless, but one of torch.profiler can be started again.
    is_held = any(issubclass(kind, torch.profiler.profile) for kind in set(map(type, gc.get_objects())))
    return is_held or bool(torch.autograd._profiler_enabled())


class Recording:
    def __init__(self, on_rival: Callable[[], None]) -> None:
        """`on_rival` is called before the program makes a profiler of its own."""
        self._on_rival, self._cleanup = on_rival, ExitStack()
        self._torch: Any = sys.modules.get("torch")
        self._profiler: Any = None
        self._thread, self._depth = threading.get_ident(), 0
        self._model_call = ExitStack()

    def start(self) -> None:
        device = {"use_device": "cuda"} if self._torch.cuda.is_initialized() else {}
        # This is what torch.profiler runs, without the imports that take it a second.
        self._profiler = self._torch.autograd.profiler.profile(use_kineto=True, **device)
        self._cleanup.enter_context(self._profiler)
        self._watch_for_rivals()
        if not _has_compiled_code():  # a new hook would make it compile again; its regions are marked anyway
            self._mark_model_calls()

    def mark(self, name: str) -> None:
        with self._torch.autograd.profiler.record_function(name):
            pass

    def stop(self) -> None:
        self._cleanup.close()

    def read(self) -> list[Event]:
        """Stop, and return the raw events. PyTorch's own tables take many times as long to build."""
        self.stop()
        cpu, events = self._torch.autograd.DeviceType.CPU, []
        for each in self._profiler.kineto_results.events():
            on_device, is_range = each.device_type() != cpu, each.is_user_annotation()
            launcher, start = each.linked_correlation_id(), each.start_ns()
            # The others are the device's copies of ranges, and calls of its driver.
            if not is_range if on_device else not launcher:
                number = launcher or each.correlation_id()
                end, thread = start + each.duration_ns(), each.start_thread_id()
                events.append(Event(each.name(), start, end, thread, is_range, on_device, number))
        return events

    def _watch_for_rivals(self) -> None:
        kind = self._torch.autograd.profiler.profile
        original = kind.__init__

        def make_rival(*args: object, **options: object) -> None:
            if options.get("enabled", args[1] if args[1:] else True):
                self._on_rival()
            original(*args, **options)

        kind.__init__ = make_rival
        self._cleanup.callback(setattr, kind, "__init__", original)

    def _mark_model_calls(self) -> None:
        """Put a range around each call of an outermost module, so that its Python counts as forward, too."""
        modules = self._torch.nn.modules.module
        self._cleanup.callback(self._model_call.close)
        self._cleanup.enter_context(modules.register_module_forward_pre_hook(self._enter_module))
        self._cleanup.enter_context(
            modules.register_module_forward_hook(self._leave_module, always_call=True)
        )

    def _enter_module(self, *_: object) -> None:
        if threading.get_ident() == self._thread:
            if not self._depth:
                self._model_call.enter_context(self._torch.autograd.profiler.record_function(MODEL_CALL))
            self._depth += 1

    def _leave_module(self, *_: object) -> None:
        if threading.get_ident() == self._thread and self._depth:
            self._depth -= 1
            if not self._depth:
                self._model_call.close()


def _has_compiled_code() -> bool:
    compiler = sys.modules.get("torch._dynamo.utils")
    return bool(compiler and compiler.counters["stats"]["unique_graphs"])
