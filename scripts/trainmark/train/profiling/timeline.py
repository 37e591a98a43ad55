"""Turns a profiler's events into the phases and operators of a step.

Users' interpreters import this, so it keeps to the standard library of Python 3.8.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

from trainmark.schema.profile import Obstacle, OperatorTime, Phase, StepProfile

# The names of our own marks. LEFT_OUT and INPUT are followed by the nanoseconds before them that they cover.
BLOCK_BEGINS, BLOCK_ENDS = "trainmark: block begins", "trainmark: block ends"
STEP_ENDS, STEP_DROPPED = "trainmark: step ends", "trainmark: step dropped"
LEFT_OUT, INPUT = "trainmark: left out ", "trainmark: input "
MODEL_CALL = "trainmark: model"

# How PyTorch's names begin.
_MODEL = (MODEL_CALL, "Torch-Compiled Region")
_BACKWARD = "autograd::engine::evaluate_function: "
_UPDATE, _ZERO_GRAD = "Optimizer.step#", "Optimizer.zero_grad#"
_ARITHMETIC = "aten::"
_COLLECTIVE_CALLS = ("c10d::", "_c10d_functional::", "torch.distributed.ddp.reducer::")
_COLLECTIVES_IN_FLIGHT = ("gloo:", "mpi:", "nccl")
_BOUNDARIES = (BLOCK_BEGINS, BLOCK_ENDS, STEP_ENDS, LEFT_OUT, INPUT, _UPDATE)
_NANOSECONDS_IN_A_MS = 1e6


class Event(NamedTuple):
    name: str
    # In nanoseconds.
    start: int
    end: int
    thread: int = 0
    # A named stretch of the program, as opposed to an operator.
    is_range: bool = False
    on_device: bool = False
    # A kernel has the number of the operator that launched it.
    number: int = 0


class _Span(NamedTuple):
    start: int
    end: int
    # None for time that does not count.
    phase: Phase | None


class _Work(NamedTuple):
    """Time that an operator took: on the host, or in a kernel that it launched."""

    operator: Event
    ran: Event
    # Without the operators that it called.
    nanoseconds: int


def step_profile(events: list[Event]) -> StepProfile:
    """Return the mean of the steps that lie between the marks of the blocks."""
    events = _in_order(events)
    host = [event for event in events if not event.on_device]
    if not (counted := list(_counted_steps(host))):
        return StepProfile(obstacle=Obstacle.SHORT_EPOCHS)
    on_host = _overlay(*_host_phases(host, counted))
    starts = [span.start for span in on_host]
    operators: dict[tuple[str, Phase], list[int]] = defaultdict(list)
    busy: dict[Phase, list[_Span]] = defaultdict(list)
    for operator, ran, nanoseconds in _kernels(events) or _self_times(host):
        phase = on_host[bisect_right(starts, (operator.start + operator.end) // 2) - 1].phase
        if phase and not ran.name.startswith(_COLLECTIVES_IN_FLIGHT):
            operators[operator.name.replace(_BACKWARD, ""), phase].append(nanoseconds)
            spans = busy[phase]
            is_inside_another = spans and spans[-1].start <= ran.start and ran.end <= spans[-1].end
            if not is_inside_another and (ran.on_device or ran.name.startswith(_ARITHMETIC)):
                spans.append(_Span(ran.start, ran.end, phase))
    if not operators:  # a program of another framework may have imported PyTorch, too
        return StepProfile(obstacle=Obstacle.NO_PYTORCH)
    # A collective counts only while no arithmetic hides it. Where nothing runs, the host's phase counts.
    left_out = [span for span in on_host if not span.phase]
    collectives = _spans(events, _COLLECTIVES_IN_FLIGHT, Phase.COMMUNICATION)
    phases: dict[Phase, int] = defaultdict(int)
    for span in _overlay(*busy.values(), left_out, collectives, on_host):
        if span.phase:
            phases[span.phase] += span.end - span.start
    steps = len(counted)
    scale = steps * _NANOSECONDS_IN_A_MS
    return StepProfile(
        steps,
        {phase: time / scale for phase, time in phases.items()},
        [OperatorTime(*key, sum(times) / scale, len(times) / steps) for key, times in operators.items()],
    )


def _in_order(events: list[Event]) -> list[Event]:
    """Sort callers before what they call. An update that was under way at the stop lasts until then."""
    last = max(event.end for event in events)
    whole = (
        event._replace(end=last) if event.end <= event.start and event.name.startswith(_UPDATE) else event
        for event in events
    )
    return sorted(whole, key=lambda event: (event.start, -event.end))


def _counted_steps(host: list[Event]) -> Iterator[_Span]:
    start = None
    for event in host:
        if event.name in (STEP_ENDS, BLOCK_ENDS) and start is not None:
            yield _Span(start, event.start, Phase.OTHER)
        if event.name in (BLOCK_BEGINS, STEP_ENDS):
            start = event.start
        elif event.name in (BLOCK_ENDS, STEP_DROPPED):
            start = None


def _host_phases(host: list[Event], steps: list[_Span]) -> list[list[_Span]]:
    """Return what the host did, in layers. An update lies low, since it may run the passes in a closure."""
    ends = [host[0].start, *(step.end for step in steps)]
    starts = [*(step.start for step in steps), max(event.end for event in host) + 1]
    passes, updates = list(_passes(host)), _spans(host, _UPDATE, Phase.OPTIMIZER)
    return [
        list(map(_Span, ends, starts, repeat(None))) + _marked(host, LEFT_OUT, None),
        _marked(host, INPUT, Phase.INPUT),
        _spans(host, _COLLECTIVE_CALLS, Phase.COMMUNICATION),
        [span for span in passes if span.phase is Phase.BACKWARD],
        _spans(host, _ZERO_GRAD, Phase.OPTIMIZER),
        [span for span in passes if span.phase is Phase.FORWARD] + _spans(host, _MODEL, Phase.FORWARD),
        list(_closures(updates, passes)),
        updates,
        steps,
    ]


def _closures(updates: list[_Span], passes: list[_Span]) -> Iterator[_Span]:
    """Yield the part of each update that runs the script's own step, as under Lightning."""
    for update in updates:
        if ends := [each.end for each in passes if update.start <= each.start and each.end <= update.end]:
            yield _Span(update.start, max(ends), Phase.OTHER)


def _passes(host: list[Event]) -> Iterator[_Span]:
    """Yield the backward passes, and the forward passes that lead up to them, with their losses.

    A forward pass begins with the first call of a model, or else with the first operator.
    """
    backward_end = first_call = first_operator = 0
    is_in_backward = False
    for event in host:
        if event.name.startswith(_BACKWARD):
            if forward_start := first_call or first_operator:
                yield _Span(forward_start, event.start, Phase.FORWARD)
            yield _Span(
                min(backward_end, event.start) if is_in_backward else event.start, event.end, Phase.BACKWARD
            )
            backward_end, is_in_backward = max(backward_end, event.end), True
            first_call = first_operator = 0
        elif event.start < backward_end:
            continue
        elif event.name.startswith(_BOUNDARIES):
            is_in_backward, first_call, first_operator = False, 0, 0
        elif event.name.startswith(_MODEL):
            is_in_backward, first_call = False, first_call or event.start
        elif event.name.startswith(_ARITHMETIC):
            is_in_backward, first_operator = False, first_operator or event.start


def _self_times(host: list[Event]) -> list[_Work]:
    operators = [event for event in host if not event.is_range]
    times = [event.end - event.start for event in operators]
    callers: dict[int, list[int]] = defaultdict(list)
    for position, event in enumerate(operators):
        stack = callers[event.thread]
        while stack and operators[stack[-1]].end < event.end:
            stack.pop()
        if stack:
            times[stack[-1]] -= event.end - event.start
        stack.append(position)
    return list(map(_Work, operators, operators, times))


def _kernels(events: list[Event]) -> list[_Work]:
    launchers = {event.number: event for event in events if not event.on_device}
    kernels = (event for event in events if event.on_device and event.number in launchers)
    return [_Work(launchers[kernel.number], kernel, kernel.end - kernel.start) for kernel in kernels]


def _spans(events: list[Event], prefixes: str | tuple[str, ...], phase: Phase) -> list[_Span]:
    return [_Span(event.start, event.end, phase) for event in events if event.name.startswith(prefixes)]


def _marked(events: list[Event], mark: str, phase: Phase | None) -> list[_Span]:
    marks = (event for event in events if event.name.startswith(mark))
    return [_Span(each.start - int(each.name[len(mark) :]), each.end, phase) for each in marks]


def _overlay(*layers: list[_Span]) -> list[_Span]:
    """Return spans that do not overlap, each with the phase of the first layer that covers it.

    Spans of one layer that overlap each other must have the same phase.
    """
    edges = [
        (time, change, depth, span.phase)
        for depth, layer in enumerate(layers)
        for span in layer
        if span.end > span.start
        for time, change in ((span.start, 1), (span.end, -1))
    ]
    edges.sort(key=lambda edge: edge[0])
    open_spans = [0] * len(layers)
    phases: list[Phase | None] = [None] * len(layers)
    result, since = [], 0
    for time, change, depth, phase in edges:
        if time > since and any(open_spans):
            top = next(depth for depth, count in enumerate(open_spans) if count)
            result.append(_Span(since, time, phases[top]))
        since = time
        open_spans[depth] += change
        if change > 0:
            phases[depth] = phase
    return result
