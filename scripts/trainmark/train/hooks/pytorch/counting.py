"""Counts the samples and tokens of a step, or gives None where they are in doubt.

Where a DataLoader feeds the step, its batches say how many samples there were, and the models' inputs must
bear that out. Otherwise the inputs alone decide.
"""

from __future__ import annotations

from typing import NamedTuple

from trainmark.train.hooks.pytorch.events import Backward, Batch, Call, Event, LoaderStart, Update
from trainmark.train.hooks.pytorch.passes import Pass
from trainmark.train.hooks.pytorch.ranks import group_size

# A trainer may fetch this many batches before it needs them.
_MOST_PREFETCHED = 4


class Work(NamedTuple):
    """What one rank trained on in a step. `batches` is the number that a DataLoader gave it."""

    samples: int | None
    tokens: int | None
    shapes: str
    batches: int


class _Step:
    """The events of training in one step, by kind."""

    def __init__(self, events: list[Event]) -> None:
        self.untrained: list[Call] = []
        self.updates: list[Update] = []
        self.is_unreadable = self.has_update_between_passes = False
        calls: dict[Backward, list[Call]] = {}
        self.backwards: list[Backward] = []
        for event in events:
            if isinstance(event, Call):
                self.is_unreadable |= event.is_unreadable
                (calls.setdefault(event.backward, []) if event.backward else self.untrained).append(event)
            elif isinstance(event, Backward):
                self.backwards.append(event)
                self.has_update_between_passes |= bool(self.updates)
            elif isinstance(event, Update):
                self.updates.append(event)
        self.passes = [each for each in map(Pass, calls.values()) if each.sources]


class WorkCounter:
    """Counts step after step, and keeps the batches that were fetched ahead."""

    def __init__(self) -> None:
        self._waiting: list[Batch] = []
        self._was_fed = False
        self._passes_before: list[Pass] = []

    def count(self, events: list[Event]) -> Work:
        """Return the work of the step with these events of training."""
        step = _Step(events)
        batches = self._take_batches(events, step)
        if batches is None or step.is_unreadable or not _has_batches_of_its_own(step, batches):
            counted = None
        else:
            counted = _count_batches(batches, step) if batches else self._count_inputs(step)
        self._passes_before = step.passes
        shapes = "" if step.is_unreadable else _describe(step.passes)
        if not counted:
            return Work(None, None, shapes, len(batches or ()))
        tokens = [each.count_tokens(size) if each else None for each, size in counted]
        total = None if None in tokens else sum(filter(None, tokens))
        return Work(sum(size for _, size in counted), total, shapes, len(batches or ()))

    def _take_batches(self, events: list[Event], step: _Step) -> list[Batch] | None:
        """Return the batches that the step used up: one for each pass, as far as there are so many."""
        waiting, ahead, may_get_ahead, has_begun = self._waiting, len(self._waiting), False, False
        for event in events:
            if isinstance(event, Batch):
                waiting.append(event)
            elif isinstance(event, LoaderStart):
                may_get_ahead = True
                if not has_begun:  # the loop has left these behind
                    waiting = [each for each in waiting[ahead:] if each.feed.loader is not event.feed.loader]
                    ahead = 0
            elif isinstance(event, Backward):
                has_begun = True
        wanted = len(step.passes) or len(step.backwards) or 1
        taken, left = waiting[:wanted], waiting[wanted:]
        was_fed, self._was_fed = self._was_fed, bool(taken)
        is_prefetched = len(left) <= (_MOST_PREFETCHED if may_get_ahead else ahead)
        if left and not (is_prefetched and all(each.feed is waiting[0].feed for each in waiting)):
            self._waiting = []
            return None  # a pass has had several batches, which may or may not be different samples
        self._waiting = left
        # A step that follows a fed one and gets no batch may share that one's.
        return None if was_fed and not taken else taken

    def _count_inputs(self, step: _Step) -> list[tuple[Pass | None, int]] | None:
        passes = step.passes
        if not passes:
            return None
        if step.has_update_between_passes and len(passes) > 1:
            counted = _count_cycle(step)
        else:
            counted = _with_sizes(self._find_passes_that_add_up(step))
        # A frozen encoder that got another number of samples may have made several rows out of each.
        for call in step.untrained:
            if counted and call.inputs and not any(size in call.main_input.shape[:2] for _, size in counted):
                return None
        return counted

    def _find_passes_that_add_up(self, step: _Step) -> list[Pass]:
        """Return the passes whose samples are the step's, or none if that is not clear."""
        passes = step.passes
        if len(passes) == 1:
            return passes
        if passes[0].sources[0].has_earlier_inputs and len(passes) > len(self._passes_before):
            return []  # the passes beyond the routine may have had the same batch
        batches = {each.main_inputs[0].identity for each in passes}
        if not all(backward.accumulates for backward in step.backwards[1:]):  # such as SAM or L-BFGS
            return passes[:1] if len(batches) == 1 else []
        if len({frozenset(call.model for call in each.sources) for each in passes}) > 1:
            return []
        # A batch that comes twice is either synthetic data, which every step has, or one with two losses.
        is_synthetic = batches == {each.main_inputs[0].identity for each in self._passes_before}
        return passes if len(batches) == len(passes) or is_synthetic else []


def _with_sizes(passes: list[Pass]) -> list[tuple[Pass | None, int]] | None:
    sizes = [each.count_samples() for each in passes]
    return None if None in sizes else list(zip(passes, filter(None, sizes)))  # noqa: B905


def _count_batches(batches: list[Batch], step: _Step) -> list[tuple[Pass | None, int]] | None:
    """Return the size of each batch, with the pass that has its tokens if just one has."""
    passes = step.passes
    if not passes:  # compiled code calls the model
        # A loader's batch of one may hold a whole batch that the data set has made.
        sizes = [None if batch.feed.batch_size == 1 else batch.size for batch in batches]
        return None if None in sizes else [(None, size) for size in sizes if size]
    if len(batches) == len(passes):
        sizes = [_size_in(each, batch) for each, batch in zip(passes, batches)]  # noqa: B905
        return None if None in sizes else list(zip(passes, filter(None, sizes)))  # noqa: B905
    parts = _with_sizes(passes)
    if parts and sum(size for _, size in parts) == sum(batch.size or 0 for batch in batches):
        return parts  # the script has split its batches
    if not all(batch.size and any(each.could_hold(batch.size) for each in passes) for batch in batches):
        return None
    is_one_input = len({main.identity for each in passes for main in each.main_inputs}) == 1
    return [(passes[0] if is_one_input else None, batch.size or 0) for batch in batches]


def _size_in(one_pass: Pass, batch: Batch) -> int | None:
    if batch.size:
        return batch.size if one_pass.could_hold(batch.size) else None
    size = one_pass.count_samples()
    return size if size and size <= (batch.feed.batch_size or size) else None


def _count_cycle(step: _Step) -> list[tuple[Pass | None, int]] | None:
    """Count the one batch on which several optimizers take turns, as those of a GAN do."""
    sizes = {each.find_batch_size() for each in step.passes}
    size = sizes.pop()
    if sizes or not size or len({update.optimizer_id for update in step.updates}) < len(step.updates):
        return None
    if len({main.identity for each in step.passes for main in each.main_inputs}) == 1:
        return [(step.passes[0], size)]
    # The models must work together, and one of them, such as the generator, must have had a single batch.
    first, last = ({call.model for call in step.passes[place].calls} for place in (0, -1))
    models = [call.model for each in step.passes for call in each.sources]
    is_one_batch = first & last and any(models.count(model) == 1 for model in models)
    return [(None, size)] if is_one_batch else None


def _has_batches_of_its_own(step: _Step, batches: list[Batch]) -> bool:
    ranks = group_size()
    if ranks == 1:
        return True
    if batches and batches[0].feed.replicas is not None:
        return batches[0].feed.replicas == ranks
    return any(call.model.data_parallel_size == ranks for each in step.passes for call in each.calls)


def _describe(passes: list[Pass]) -> str:
    counts: dict[str, int] = {}
    for each in passes:
        shapes = each.describe()
        counts[shapes] = counts.get(shapes, 0) + 1
    return "; ".join(f"{count} x {shapes}" for shapes, count in counts.items())
