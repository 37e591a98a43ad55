"""The records of what a script did between two steps' ends. They hold no tensors."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trainmark.train.hooks.pytorch.loaders import Feed
    from trainmark.train.hooks.pytorch.models import Model
    from trainmark.train.hooks.pytorch.tensors import Input


class Event:
    """Something that the script did, with the times of its start and end."""

    # The seconds just before it in which we waited for the device to finish earlier work.
    waited = 0.0
    # What must be equal for another step to count as this one's repetition. With None, none does.
    signature: object = None

    def __init__(self, start: float, end: float) -> None:
        self.start, self.end = start, end


class Backward(Event):
    """A backward pass."""

    # Whether the gradients of the pass before it were still there, untouched, to be added to.
    accumulates = True


class Update(Event):
    """An optimizer's step."""

    def __init__(self, end: float, optimizer_id: int) -> None:
        self.start = self.end = end
        self.optimizer_id = optimizer_id


class Loading(Event):
    """A wait for a DataLoader. As such, it is the one that found the batches used up."""

    is_reported = False

    def __init__(self, start: float, end: float, feed: Feed) -> None:
        self.start, self.end, self.feed = start, end, feed


class LoaderStart(Loading):
    """The making of a DataLoader's iterator."""


class Batch(Loading):
    """A batch that a DataLoader yielded."""

    size: int | None = None


class Call(Event):
    """A call of a module with weights that is not inside another module's."""

    # The first backward pass that went through it. Without one, it did not train, whatever its mode.
    backward: Backward | None = None
    # Whether any gradient went through it, as that of `autograd.grad` does in an adversarial attack.
    is_differentiated = False
    # Whether an argument came out of the model, as that of a decoder comes out of the encoder.
    is_downstream = False
    is_unreadable = False
    # Whether its inputs are those of the same call in an earlier step, which have only their shapes right.
    has_earlier_inputs = False
    # Whether a long chain of layers without records of their own followed it.
    begins_chain = False
    # The number of sequences that its first recurrent or attention layer got.
    layer_batch_size: int | None = None
    # The shapes that came out of it, or out of the last module that carried its result on.
    result_shapes: tuple[tuple[int, ...], ...] = ()
    result_is_embedding = False
    # What it returned, if that has no gradient. A later call may take it for data.
    outputs: tuple[Input, ...] = ()

    def __init__(self, start: float, model: Model, is_in_train_mode: bool) -> None:
        self.start = self.end = start
        self.model, self.is_in_train_mode = model, is_in_train_mode
        self.inputs: list[Input] = []

    @property
    def main_input(self) -> Input:
        """Return the input that is most likely the samples themselves, and no label or mask."""
        inputs = self.inputs
        if len(inputs) == 1:
            return inputs[0]
        return min(inputs, key=lambda each: (each.name != "input_ids", len(each.shape) < 2))
