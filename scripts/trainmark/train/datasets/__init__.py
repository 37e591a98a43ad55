"""A data set is a module with `load(path)`, which returns `Images` or `Text`."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Split:
    pixels: NDArray[np.uint8]  # example, row, column, channel
    labels: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.labels)

    def shard(self, rank: int, size: int) -> "Split":
        """Return one rank's examples. Over all ranks, every example occurs exactly once."""
        return Split(self.pixels[rank::size], self.labels[rank::size])


@dataclass(frozen=True)
class Images:
    training: Split
    validation: Split
    classes: int


@dataclass(frozen=True)
class Text:
    # For training, validation and test: word numbers, with END after each sentence.
    splits: dict[str, NDArray[np.int32]]
    vocabulary: int


END = 0
