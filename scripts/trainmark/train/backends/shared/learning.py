"""What the learners of all backends have in common."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainmark.train.errors import InputError
from trainmark.train.pacing.tally import Tally

_LONGEST_QUOTE = 400


def does_not_fit(error: Exception) -> InputError:
    """Return the error for a model that has raised this one on its first batch."""
    return InputError(f"the model does not fit the data: {' '.join(str(error).split())[:_LONGEST_QUOTE]}")


def evaluation_tally(sums: NDArray[np.float64]) -> Tally:
    """Add up a row of loss, correct labels and labels from each process."""
    loss, correct, labels = sums.sum(axis=0)
    if not labels:
        raise InputError("the validation or test data are empty")
    return Tally(loss_sum=loss, correct=correct, labels=round(labels))


def describe_shapes(batches: Iterable[Any]) -> str:
    """Return the shape of one example in each of these tensors, such as `28x28x1`."""
    return " and ".join("x".join(map(str, tensor.shape[1:])) for tensor in batches)
