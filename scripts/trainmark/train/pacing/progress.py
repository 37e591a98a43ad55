"""How far the timed part has come. Elastic training commits this beside the weights."""

from dataclasses import dataclass, field

from trainmark.train.pacing.tally import Tally


@dataclass
class Progress:
    total: Tally = field(default_factory=Tally)
    # The steps since the last validation.
    latest: Tally = field(default_factory=Tally)
    epochs: int = 0
    joins: int = 0
    finished: bool = False

    def add(self, interval: Tally) -> None:
        self.total += interval
        self.latest += interval
