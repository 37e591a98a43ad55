"""Reads the samples and tokens of one forward and backward pass from the inputs of its modules."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trainmark.train.hooks.pytorch.events import Call
    from trainmark.train.hooks.pytorch.tensors import Input


class Pass:
    """The calls that one backward pass went through."""

    def __init__(self, calls: list[Call]) -> None:
        self.calls = calls
        self.inputs = [each for call in calls for each in call.inputs]
        # These got nothing but data. The others carry on what these began.
        self.sources = [call for call in calls if call.inputs and not call.is_downstream] or [
            call for call in calls if call.inputs
        ]
        self.main_inputs = [call.main_input for call in self.sources]
        if len(self.sources) > 1:  # positions and labels may have an embedding of their own
            self.main_inputs.sort(key=lambda each: len(each.shape) < 2)

    def could_hold(self, samples: int) -> bool:
        """Tell whether an input has the shape of a batch with so many samples."""
        for each in self.inputs:
            if samples == each.shape[0] or samples == each.list_length:
                return True
        if size := self.find_batch_size():
            return size == samples
        return any(samples in each.shape[:2] for each in self.inputs)

    def count_samples(self) -> int | None:
        """Return the samples as far as the shapes alone make them certain."""
        return None if self._has_model_with_two_batches() else self.find_batch_size()

    def find_batch_size(self) -> int | None:
        """Return the size of the batch's dimension, if the inputs, the layers and the result agree on it."""
        main = self.main_inputs[0]
        at_layer = next((call.layer_batch_size for call in self.calls if call.layer_batch_size), None)
        if at_layer in main.shape[:2]:
            is_shared = all(at_layer in each.shape[:2] for each in self.main_inputs if len(each.shape) > 1)
            return at_layer if is_shared else None
        if len(main.shape) < 4 and (at_layer or any(call.model.may_be_sequence_first for call in self.calls)):
            return None
        if (len(main.shape) == 1 and not main.is_index) or (main.list_length and not main.is_index):
            return None
        size, least_rank = main.shape[0], min(2, len(main.shape))
        # A graph's nodes and edges disagree here, and its nodes and its result below.
        if not size or any(each.shape[0] != size for each in self.inputs if len(each.shape) >= least_rank):
            return None
        results = self.calls[-1].result_shapes
        return size if not results or any(shape[0] % size == 0 for shape in results) else None

    def count_tokens(self, samples: int) -> int | None:
        """Return the positions of the token ids, padding included, if each sample is one sequence."""
        ids = self.main_inputs[0]
        if len(ids.shape) != 2 or not ids.is_index or samples not in ids.shape:
            return None
        others = [each for each in self.main_inputs if len(each.shape) > 1 and each.is_index]
        alike = [each for each in self.inputs if len(each.shape) == 2 and each.is_index]
        if (
            any(each.identity != ids.identity for each in others)
            or any(each.shape != ids.shape and each.shape[0] > 1 for each in alike)
            or any(call.model.has_two_sequences for call in self.calls)
            or any(call.is_downstream and call.model.has_embedding and call.inputs for call in self.calls)
        ):
            return None
        return ids.shape[0] * ids.shape[1] if self._is_sequence(ids, len(alike)) else None

    def describe(self) -> str:
        """Return the shapes and types of the inputs, such as `[6, 32] int64`."""
        kinds = dict.fromkeys((each.shape, each.dtype) for each in self.inputs)
        return ", ".join(f"{list(shape)} {str(dtype).rpartition('.')[2]}" for shape, dtype in kinds)

    def _has_model_with_two_batches(self) -> bool:
        """Tell whether a model ran on two inputs, which may be two batches or two views of one."""
        if len(self.sources) == 1:
            return False
        batches = {(call.model, call.main_input.identity) for call in self.sources}
        return len(batches) > len({model for model, _ in batches})

    def _is_sequence(self, ids: Input, matrices: int) -> bool:
        """Tell token ids from other indices, such as the columns of a table."""
        if ids.name == "input_ids":
            return True
        if not any(call.model.has_embedding for call in self.sources):
            return False
        last, positions = self.calls[-1], ids.shape[0] * ids.shape[1]
        has_result_for_each = not last.result_is_embedding and any(
            (len(shape) == 3 and shape[:2] == ids.shape) or (len(shape) == 2 and shape[0] == positions)
            for shape in last.result_shapes
        )
        has_targets = matrices > 1 and ids.shape[1] > 1
        return (
            (has_result_for_each and min(ids.shape[1:]) > 1)
            or has_targets
            or any(call.model.has_sequence_layers for call in self.calls)
        )
