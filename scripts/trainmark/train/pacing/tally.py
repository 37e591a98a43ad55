"""The sums over some steps and all workers."""

import math
from dataclasses import astuple, dataclass

_LARGEST_EXPONENT = 700


@dataclass(frozen=True)
class Tally:
    steps: int = 0
    # Steps times replicas.
    batches: int = 0
    samples: int = 0
    seconds: float = 0.0
    loss_sum: float = 0.0
    correct: float = 0.0
    labels: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))

    @property
    def rate(self) -> float:
        return self.samples / self.seconds

    @property
    def loss(self) -> float:
        return self.loss_sum / self.labels

    @property
    def accuracy(self) -> float:
        return self.correct / self.labels

    @property
    def perplexity(self) -> float:
        return math.inf if self.loss > _LARGEST_EXPONENT else math.exp(self.loss)

    @property
    def diverged(self) -> bool:
        return not math.isfinite(self.loss_sum)


@dataclass
class Progress:
    """How far the timed part has come. Elastic training commits this beside the weights."""

    total: Tally = Tally()
    # The steps since the last validation.
    latest: Tally = Tally()
    epochs: int = 0
    joins: int = 0
    finished: bool = False

    def add(self, interval: Tally) -> None:
        self.total += interval
        self.latest += interval
